/* Lays out the streaming matvec: which matrices share a launch, their thread blocks, and the
 * blocks' shared memory. */
#include "backends/cuda/ops/rules.h"

#include "core/handles.h"
#include "platform/error.h"
#include "platform/numbers.h"

extern const ghal_blob ghal_cuda_matvec_integer_code;
extern const ghal_blob ghal_cuda_matvec_float_code;

GHAL_DECLARE_LAUNCH(matvec)

enum {
    SUMS_BUDGET = 8192,
    RINGS_BUDGET = 80 << 10,  /* more in flight only delays the input behind it */
    OTHER_SHARED_SIZE = 1024, /* the kernel's own variables, and alignment */
    LARGE_SHARED_SIZE = 160 << 10,
    MAX_COLUMNS = 1 << 24,
};

typedef enum method { INTEGER, FLOAT, DECODING, METHODS } method;

/* A launch has a block for each multiprocessor, and starts while the last launch runs. The GPU puts
 * a block wherever it fits, and two of one launch together take twice as long. So launches
 * alternate between two builds that fit beside each other but not beside themselves: DEEP takes
 * over half of the shared memory, and WIDE over half of the registers. SLIM is DEEP's
 * counterpart on small cards, where WIDE makes do with one stage for each warp. */
typedef enum build { DEEP, WIDE, SLIM, BUILDS } build;

static const uint32_t shared_percent[BUILDS] = {[DEEP] = 52, [WIDE] = 42, [SLIM] = 50};

/* clang-format off */
#define IN_BUILDS(name, code, deep_warps, wide_warps)    \
    {[DEEP] = {name, NULL, &(code), (deep_warps) * 32},  \
     [WIDE] = {name, NULL, &(code), (wide_warps) * 32},  \
     [SLIM] = {name, NULL, &(code), 8 * 32}}
/* clang-format on */

static const ghal_kernel kernels[METHODS][BUILDS] = {
    [INTEGER] = IN_BUILDS("matvec_integer", ghal_cuda_matvec_integer_code, 15, 17),
    [FLOAT] = IN_BUILDS("matvec_float", ghal_cuda_matvec_float_code, 12, 20),
    [DECODING] = IN_BUILDS("matvec_decoding", ghal_cuda_matvec_float_code, MATVEC_DECODING_WARPS,
                           MATVEC_DECODING_WARPS),
};

static const ghal_kernel folded_kernels[BUILDS] =
    IN_BUILDS("matvec_folded", ghal_cuda_matvec_integer_code, 15, 17);

/* Matrices that one kernel multiplies in one launch. */
typedef struct batch {
    method method;
    build build;
    bool gated; /* products[1] is the gate of products[0] */
    uint32_t count;
    ghal_product products[MAX_MATRICES];
    ghal_tensor gate_values;
    ghal_tensor residual;
} batch;

static bool is_large(const ghal_op *op) {
    return op->info->max_shared_size >= LARGE_SHARED_SIZE;
}

static bool alternates(const ghal_op *op) {
    return is_large(op) || op->info->compute_major >= 9;
}

static uint64_t fewest_stages(const ghal_op *op, build kind) {
    return kind == WIDE && !is_large(op) ? 1 : 2;
}

/* Two bytes a column, and a scale for each 32. */
static uint32_t quantised_size(uint32_t columns) {
    return (uint32_t)ghal_round_up((uint64_t)columns / 8 * 17, 16);
}

/* The most columns that lay_out can fit with integers, in whichever build comes next. Zero
 * for a product that takes none. */
static uint32_t integer_columns(const ghal_op *op, const ghal_matmul *matmul, gpuhal_type type) {
    if (!ghal_has_unpacker(type) || matmul->precise || matmul->columns % INTEGER_LANE_COLUMNS)
        return 0;
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    uint64_t stage = STAGE_BYTES(INTEGER_SLICE / info->block_weights * info->block_bytes);
    build widest = alternates(op) ? WIDE : SLIM;
    uint64_t warps = kernels[INTEGER][widest].threads / 32;
    uint64_t others = fewest_stages(op, widest) * stage * warps + SUMS_BUDGET + OTHER_SHARED_SIZE;
    uint64_t budget = op->info->max_shared_size - ghal_min(others, op->info->max_shared_size);
    const uint64_t fitting = budget / quantised_size(INTEGER_LANE_COLUMNS) * INTEGER_LANE_COLUMNS;
    /* matvec_folded, which takes the experts, has a warp for each slice. */
    const uint64_t slices =
        kernels[INTEGER][is_large(op) ? DEEP : SLIM].threads / 32 >> (matmul->gate != NULL);
    return (uint32_t)(matmul->ids.buffer ? ghal_min(fitting, slices * INTEGER_SLICE) : fitting);
}

static batch start_batch(const ghal_op *op, const ghal_matmul *matmul,
                         const ghal_product *product) {
    gpuhal_type type = product->weight->type;
    bool quantised = gpuhal_type_get_info(type)->block_weights > 1;
    bool integers = matmul->columns <= integer_columns(op, matmul, type);
    batch work = {.method = integers ? INTEGER : quantised ? DECODING : FLOAT, .count = 1};
    work.products[0] = *product;
    return work;
}

static build next_build(const ghal_op *op) {
    if (alternates(op) && op->queue && op->queue->op_turn++ % 2)
        return WIDE;
    return is_large(op) ? DEEP : SLIM;
}

static uint32_t warps_of(const batch *work) {
    return kernels[work->method][work->build].threads / 32;
}

static uint32_t slice_columns(const batch *work, const gpuhal_type_info *type) {
    return work->method == INTEGER ? INTEGER_SLICE
                                   : FLOAT_SLICE(type->block_weights, type->block_bytes);
}

static uint32_t slice_bytes(const batch *work, const gpuhal_type_info *type) {
    return slice_columns(work, type) / type->block_weights * type->block_bytes;
}

/* The bytes that a matrix's thread blocks read; the gate's count as its product's. */
static uint64_t cost_of(const batch *work, uint32_t index) {
    const gpuhal_weight_info *weight = work->products[index].weight;
    uint64_t bytes = weight->row_size * weight->shape[1];
    if (work->gated && index < 2)
        return index == 0 ? 2 * bytes : 0;
    return bytes;
}

/* Shares out `blocks` by cost, and returns the bytes of partial sums that a block then holds. */
static uint64_t share_blocks(const batch *work, uint64_t blocks, matvec_args *args) {
    uint64_t remaining = 0;
    for (uint32_t i = 0; i < work->count; i++)
        remaining += cost_of(work, i);
    uint64_t end = 0;
    uint64_t sums = 0;
    const uint32_t fold = args->options >> FOLD_SHIFT;
    for (uint32_t i = 0; i < MAX_MATRICES; i++) {
        uint64_t cost = i < work->count ? cost_of(work, i) : 0;
        if (cost) {
            const gpuhal_weight_info *weight = work->products[i].weight;
            const uint64_t folded = weight->shape[1] >> fold;
            const uint32_t gated = work->gated && i == 0;
            const uint64_t later = work->count - 1 - i - gated; /* each needs a block */
            const uint64_t left = blocks - ghal_min(end, blocks);
            const uint64_t fair =
                ghal_min((left * cost + remaining / 2) / remaining, left - ghal_min(later, left));
            const uint64_t own = ghal_min(ghal_max(fair, 1), folded);
            const uint64_t slices =
                ghal_divide_up((uint64_t)args->columns << fold,
                               slice_columns(work, gpuhal_type_get_info(weight->type)));
            const uint64_t pieces =
                ghal_min(slices << gated, warps_of(work)) + (((1 << fold) - 1) << gated);
            sums = ghal_max(sums, ghal_divide_up(folded, own) * pieces * sizeof(float));
            end += own;
            remaining -= cost;
        }
        args->matrices[i].end_block = (unsigned short)end;
    }
    return sums;
}

/* The log of how many rows to fold: that for which a block's warps take the fewest turns. */
static uint32_t choose_fold(const batch *work, const matvec_args *args, uint64_t blocks) {
    uint64_t rows = 0;
    uint64_t all_bits = 0;
    for (uint32_t i = work->gated; i < work->count; i++) {
        rows += work->products[i].weight->shape[1];
        all_bits |= work->products[i].weight->shape[1];
    }
    if (work->method != INTEGER || args->columns != args->row_columns)
        return 0;
    uint32_t best = 0;
    uint64_t fewest = UINT64_MAX;
    for (uint32_t fold = 0; fold <= MATVEC_MOST_FOLD && all_bits % (1u << fold) == 0; fold++) {
        const uint64_t strips = ghal_divide_up((uint64_t)args->columns << fold, INTEGER_SLICE)
                                << work->gated;
        if (strips > warps_of(work))
            break;
        const uint64_t turns =
            ghal_divide_up(ghal_divide_up(rows >> fold, blocks), warps_of(work) / strips);
        if (turns + turns / 8 < fewest) {
            fewest = turns;
            best = fold;
        }
    }
    return best;
}

static gpuhal_status lay_out(const ghal_op *op, const batch *work, uint64_t passes,
                             matvec_args *args, uint32_t *shared_size) {
    uint64_t step = ghal_max(op->info->compute_units / passes, 1);
    uint64_t blocks = step;
    uint64_t sums;
    args->options |= choose_fold(work, args, blocks) << FOLD_SHIFT;
    while ((sums = share_blocks(work, blocks, args)) > SUMS_BUDGET) {
        blocks += step;
        if (blocks > UINT16_MAX - MAX_MATRICES) /* for end_block */
            return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "the weight has too many rows");
    }
    uint64_t stage = 0;
    for (uint32_t i = 0; i < work->count; i++)
        stage = ghal_max(stage, STAGE_BYTES(args->matrices[i].slice_bytes));
    args->sums_at = work->method == INTEGER ? quantised_size(args->columns) : 0;
    args->rings_at = (uint32_t)ghal_round_up(args->sums_at + sums, 128);
    uint64_t share = (uint64_t)op->info->max_shared_size * shared_percent[work->build] / 100;
    uint64_t least = fewest_stages(op, work->build) * stage * warps_of(work);
    *shared_size = (uint32_t)ghal_max(share, args->rings_at + least);
    args->rings_size =
        (uint32_t)ghal_min(*shared_size - args->rings_at, ghal_max(RINGS_BUDGET, least));
    return GPUHAL_OK;
}

static void bind_matrix(matvec_launch *launch, const ghal_matmul *matmul, const batch *work,
                        uint32_t index) {
    matvec_args *args = &launch->args;
    const ghal_product *product = &work->products[index];
    const gpuhal_weight_info *weight = product->weight;
    const gpuhal_type_info *type = weight ? gpuhal_type_get_info(weight->type) : NULL;
    if (weight)
        args->matrices[index] =
            (matvec_matrix){.type = (unsigned char)type->type,
                            .block_shift = (unsigned char)__builtin_ctz(type->block_weights),
                            .block_bytes = (unsigned short)type->block_bytes,
                            .slice_bytes = (unsigned short)slice_bytes(work, type),
                            .rows = (uint32_t)weight->shape[1],
                            .output_slot_stride = product->output.strides[1],
                            .output_token_stride = product->output.strides[2],
                            .scale = weight->scale};
    args->options |= product->bias.buffer ? WITH_BIAS_OF(index) : 0;
    *GHAL_NTH_BINDING(launch, weight, index) = ghal_cuda_weight_binding(matmul, weight);
    *GHAL_NTH_BINDING(launch, bias, index) = ghal_cuda_binding(&product->bias, GPUHAL_ACCESS_READ);
    *GHAL_NTH_BINDING(launch, output, index) =
        ghal_cuda_binding(&product->output, GPUHAL_ACCESS_WRITE);
}

/* An input for each slot comes from a product that had the same ids. */
static bool follows_experts(const ghal_matmul *matmul) {
    return matmul->input.strides[1];
}

static gpuhal_status run_batch(const ghal_op *op, const ghal_matmul *matmul, batch *work) {
    work->build = next_build(op);
    matvec_launch launch = {
        op,
        .buffers = {.input = ghal_cuda_binding(&matmul->input, GPUHAL_ACCESS_READ),
                    .norm_weight = ghal_cuda_binding(&matmul->norm_weight, GPUHAL_ACCESS_READ),
                    .residual = ghal_cuda_binding(&work->residual, GPUHAL_ACCESS_READ),
                    .ids = ghal_cuda_binding(&matmul->ids, GPUHAL_ACCESS_READ),
                    .gate_values = ghal_cuda_binding(&work->gate_values, GPUHAL_ACCESS_READ)},
        .args = {.options = ghal_matmul_options(matmul) |
                            (work->residual.buffer ? WITH_RESIDUAL : 0) |
                            (work->gate_values.buffer ? WITH_GATE : 0) |
                            (work->gated ? WITH_GATE_WEIGHT : 0) |
                            (follows_experts(matmul) ? WITH_EARLY_IDS : 0),
                 .columns = matmul->columns,
                 .row_columns = (uint32_t)work->products[0].weight->shape[0],
                 .slots = matmul->slots,
                 .experts = (uint32_t)work->products[0].weight->shape[2],
                 .input_s1 = matmul->input.strides[1],
                 .input_s2 = matmul->input.strides[2],
                 .residual_s1 = work->residual.strides[1],
                 .residual_s2 = work->residual.strides[2],
                 .ids_s1 = matmul->ids.strides[1],
                 .epsilon = matmul->norm_epsilon}};
    for (uint32_t i = 0; i < MAX_MATRICES; i++)
        bind_matrix(&launch, matmul, work, i);
    GHAL_TRY(lay_out(op, work, (uint64_t)matmul->slots * matmul->tokens, &launch.args,
                     &launch.shared_size));
    const bool folds =
        work->method == INTEGER && (matmul->ids.buffer || launch.args.options >> FOLD_SHIFT);
    const ghal_kernel *builds = folds ? folded_kernels : kernels[work->method];
    return GHAL_LAUNCH_GRID(&launch, &builds[work->build],
                            launch.args.matrices[MAX_MATRICES - 1].end_block, matmul->slots,
                            matmul->tokens);
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    for (uint32_t i = 0; i < matmul->product_count; i++)
        if (!ghal_bias_is_packed(&matmul->products[i]))
            return false;
    return matmul->columns % 8 == 0 && matmul->columns <= MAX_COLUMNS &&
           matmul->slots <= MAX_GRID && matmul->tokens <= MAX_GRID &&
           ghal_cuda_can_bind(op, matmul) &&
           !ghal_takes_tiles(op, matmul, matmul->precise ? GHAL_BEATS_FLOATS : GHAL_BEATS_INTEGERS);
}

/* A gate of the weight's own type streams with it; another goes first, into scratch memory. */
static gpuhal_status add_gate(const ghal_op *op, const ghal_matmul *matmul, batch *work) {
    ghal_product gate = {.weight = matmul->gate};
    work->gated = matmul->gate->type == work->products[0].weight->type;
    if (work->gated) {
        work->products[work->count++] = gate;
        return GPUHAL_OK;
    }
    const uint32_t *shape = work->products[0].output.shape;
    gate.output = ghal_tensor_packed(NULL, 0, shape[0], shape[1], shape[2]);
    GHAL_TRY(ghal_op_scratch(op, gate.output.span, &gate.output.buffer));
    work->gate_values = gate.output;
    batch alone = start_batch(op, matmul, &gate);
    return run_batch(op, matmul, &alone);
}

static gpuhal_status run_products(const ghal_op *op, const ghal_matmul *matmul) {
    batch work = start_batch(op, matmul, &matmul->products[0]);
    work.residual = matmul->residual;
    if (matmul->gate)
        GHAL_TRY(add_gate(op, matmul, &work));
    for (uint32_t i = 1; i < matmul->product_count; i++) {
        const ghal_product *product = &matmul->products[i];
        batch next = start_batch(op, matmul, product);
        if (next.method == work.method && work.count < MAX_MATRICES &&
            product->weight->shape[2] == work.products[0].weight->shape[2]) {
            work.products[work.count++] = *product;
        } else {
            GHAL_TRY(run_batch(op, matmul, &work));
            work = next;
        }
    }
    return run_batch(op, matmul, &work);
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    uint32_t most = integer_columns(op, matmul, matmul->products[0].weight->type);
    return most >= GHAL_PART_UNIT && ghal_matmul_is_linear(matmul)
               ? ghal_matmul_in_parts(op, matmul, most, run_products)
               : run_products(op, matmul);
}

GHAL_DEFINE_RULE(cuda_matvec, matmul, takes, run)
