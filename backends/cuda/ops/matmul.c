/* Launches the tensor-core matmul's kernels, and lays out their scratch memory. */
#include "backends/cuda/ops/matmul_plan.h"

#include "platform/error.h"

extern const ghal_blob ghal_cuda_matmul_code;

GHAL_DECLARE_LAUNCH(matmul_group)
GHAL_DECLARE_LAUNCH(matmul_pack)
GHAL_DECLARE_LAUNCH(matmul_tiles)
GHAL_DECLARE_LAUNCH(matmul_finish)

enum {
    FEWEST_TOKENS = 5,
    MOST_MATVECS = 32,
    FLOATS_PER_LAUNCH =
        14 << 20,            /* the weights that a matvec reads while the tiles' kernels start */
    PASS_SCRATCH = 96 << 20, /* more tokens than fit in it take several passes */
    PASS_TOKENS = 4096,
    MAX_ROWS = 1 << 20,
    COLUMN_UNIT = 64,
};

#define KERNEL(name, threads) \
    { name, NULL, &ghal_cuda_matmul_code, threads }
#define TILES_KERNELS(NAME, name, id, weights, bytes)                   \
    [id] = {KERNEL("matmul_" #name, 128), KERNEL("matmul_" #name, 256), \
            KERNEL("matmul_" #name, 512)},
static const ghal_kernel tiles_kernels[][3] = {GPUHAL_WEIGHT_TYPES(TILES_KERNELS)};
static const ghal_kernel group_kernel = KERNEL("matmul_group", GROUPING_THREADS);
static const ghal_kernel pack_kernels[] = {KERNEL("matmul_pack", MATMUL_PACK_THREADS / 4),
                                           KERNEL("matmul_pack", MATMUL_PACK_THREADS)};
static const ghal_kernel finish_kernel = KERNEL("matmul_finish", MATMUL_THREADS);

/* The gate's weight counts as one more product. */
enum { GATE = GHAL_MAX_PRODUCTS, WEIGHTS };

/* Some of the op's tokens. The tensors are in scratch memory, and empty where they are not needed.
 */
typedef struct pass {
    const ghal_op *op;
    const ghal_matmul *matmul;
    uint32_t first;
    uint32_t tokens;         /* a token for each slot */
    ghal_tile_plan plans[2]; /* for the first product and its gate, and for the others */
    gpuhal_buffer *scratch;
    uint64_t scratch_size;
    ghal_tensor groups;
    ghal_tensor packed[PACKINGS], scales[PACKINGS];
    ghal_tensor sums[WEIGHTS]; /* [rows, tokens, splits] */
    uint32_t sibling;          /* WITH_SIBLING after the first kernel of a step */
} pass;

static uint32_t experts_of(const ghal_matmul *matmul) {
    return (uint32_t)matmul->products[0].weight->shape[2];
}

static bool has_weight(const ghal_matmul *matmul, uint32_t index) {
    return index == GATE ? matmul->gate != NULL : index < matmul->product_count;
}

static const gpuhal_weight_info *weight_of(const ghal_matmul *matmul, uint32_t index) {
    return index == GATE ? matmul->gate : matmul->products[index].weight;
}

static const ghal_tile_plan *plan_of(const pass *work, uint32_t index) {
    return &work->plans[index % GATE != 0];
}

static uint32_t packing_of(const gpuhal_weight_info *weight) {
    return weight->type == GPUHAL_TYPE_F32    ? PACK_F32
           : weight->type == GPUHAL_TYPE_BF16 ? PACK_BF16
           : weight->type == GPUHAL_TYPE_F16  ? PACK_F16
           : ghal_has_unpacker(weight->type)  ? PACK_FOURS
                                              : PACK_EIGHTS;
}

/* Whether the kernel that multiplies can write a product, where its columns are not split. */
static bool finishes_itself(const ghal_matmul *matmul, uint32_t index) {
    const ghal_product *product = &matmul->products[index % GATE];
    const bool is_first = index % GATE == 0;
    return product->output.shape[0] % 4 == 0 &&
           ghal_tensor_aligned(&product->output, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&product->bias, GHAL_WIDE_LOAD) &&
           (!is_first || ghal_tensor_aligned(&matmul->residual, GHAL_WIDE_LOAD)) &&
           (!is_first || !matmul->gate || matmul->gate->type == product->weight->type);
}

/* Initialisers of the fields that GROUPING declares. */
#define GROUPING_OF(work, plan)                               \
    .tokens = (work)->tokens, .slots = (work)->matmul->slots, \
    .experts = experts_of((work)->matmul), .tile = (plan)->tile, .tiles = (plan)->tiles

static ghal_tensor reserve(pass *work, uint64_t width, uint32_t height, uint32_t depth) {
    const ghal_tensor tensor =
        ghal_tensor_packed(NULL, work->scratch_size, (uint32_t)width, height, depth);
    work->scratch_size += ghal_round_up(tensor.span, MATMUL_LINE);
    return tensor;
}

static gpuhal_binding scratch_binding(const pass *work, const ghal_tensor *tensor,
                                      gpuhal_access access) {
    return (gpuhal_binding){tensor->span ? work->scratch : NULL, tensor->offset, tensor->span,
                            access};
}

static gpuhal_binding tokens_binding(const pass *work, const ghal_tensor *tensor,
                                     gpuhal_access access) {
    ghal_tensor part = *tensor;
    uint64_t skipped = (uint64_t)work->first * tensor->strides[2] * sizeof(float);
    part.offset += skipped;
    part.span -= skipped;
    return ghal_cuda_binding(&part, access);
}

static gpuhal_binding ids_binding(const pass *work) {
    const ghal_tensor ids = ghal_tensor_slice(&work->matmul->ids, 1, work->first, UINT32_MAX);
    return ghal_cuda_binding(&ids, GPUHAL_ACCESS_READ);
}

static uint32_t next_options(pass *work) {
    const uint32_t options = ghal_matmul_options(work->matmul) | work->sibling;
    work->sibling = WITH_SIBLING;
    return options;
}

/* Gives the fusions and the output of product `index` to a launch whose scalars have FUSION. */
#define BIND_FUSIONS(launch, work, index)                                                      \
    do {                                                                                       \
        const ghal_product *product = &(work)->matmul->products[index];                        \
        const ghal_tensor residual = (index) ? (ghal_tensor){0} : (work)->matmul->residual;    \
        (launch).buffers.bias = ghal_cuda_binding(&product->bias, GPUHAL_ACCESS_READ);         \
        (launch).buffers.residual = tokens_binding(work, &residual, GPUHAL_ACCESS_READ);       \
        (launch).buffers.output = tokens_binding(work, &product->output, GPUHAL_ACCESS_WRITE); \
        (launch).args.options |= (!(index) && (work)->matmul->gate ? WITH_GATE : 0) |          \
                                 (product->bias.buffer ? WITH_BIAS : 0) |                      \
                                 (residual.buffer ? WITH_RESIDUAL : 0);                        \
        (launch).args.bias_s1 = product->bias.strides[1];                                      \
        (launch).args.residual_s1 = residual.strides[1];                                       \
        (launch).args.residual_s2 = residual.strides[2];                                       \
        (launch).args.output_s1 = product->output.strides[1];                                  \
        (launch).args.output_s2 = product->output.strides[2];                                  \
    } while (0)

static gpuhal_status group(const pass *work) {
    matmul_group_launch launch = {
        work->op,
        .buffers = {ids_binding(work), scratch_binding(work, &work->groups, GPUHAL_ACCESS_WRITE)},
        .args = {GROUPING_OF(work, work->plans), .ids_s1 = work->matmul->ids.strides[1]}};
    return GHAL_LAUNCH_GRID(&launch, &group_kernel, 1, 1, 1);
}

static gpuhal_status pack(pass *work, uint32_t packing) {
    const ghal_matmul *matmul = work->matmul;
    matmul_pack_launch launch = {
        work->op,
        .buffers = {.input = tokens_binding(work, &matmul->input, GPUHAL_ACCESS_READ),
                    .norm_weight = ghal_cuda_binding(&matmul->norm_weight, GPUHAL_ACCESS_READ),
                    .groups = scratch_binding(work, &work->groups, GPUHAL_ACCESS_READ),
                    .packed = scratch_binding(work, &work->packed[packing], GPUHAL_ACCESS_WRITE),
                    .scales = scratch_binding(work, &work->scales[packing], GPUHAL_ACCESS_WRITE)},
        .args = {.options = next_options(work),
                 .packing = packing,
                 .columns = matmul->columns,
                 GROUPING_OF(work, work->plans),
                 .input_s1 = matmul->input.strides[1],
                 .input_s2 = matmul->input.strides[2],
                 .epsilon = matmul->norm_epsilon}};
    const bool is_wide = matmul->columns > pack_kernels[0].threads * MATMUL_PACK_KEPT ||
                         work->tokens <= 2 * work->op->info->compute_units;
    return GHAL_LAUNCH_GRID(&launch, &pack_kernels[is_wide], work->tokens, 1, 1);
}

static gpuhal_status multiply(pass *work, uint32_t index) {
    const ghal_matmul *matmul = work->matmul;
    const ghal_tile_plan *plan = plan_of(work, index);
    const gpuhal_weight_info *weight = weight_of(matmul, index);
    const ghal_tensor *sums = &work->sums[index];
    const gpuhal_weight_info *gate = index || sums->span ? NULL : matmul->gate;
    const uint32_t packing = packing_of(weight);
    matmul_tiles_launch launch = {
        work->op, .shared_size = plan->shared_size,
        .buffers = {.weight = ghal_cuda_weight_binding(matmul, weight),
                    .gate = ghal_cuda_weight_binding(matmul, gate),
                    .packed = scratch_binding(work, &work->packed[packing], GPUHAL_ACCESS_READ),
                    .scales = scratch_binding(work, &work->scales[packing], GPUHAL_ACCESS_READ),
                    .groups = scratch_binding(work, &work->groups, GPUHAL_ACCESS_READ),
                    .output = scratch_binding(work, sums, GPUHAL_ACCESS_WRITE)},
        .args = {.options = next_options(work) | (plan->teams > 1 ? WITH_TEAMS : 0),
                 .rows = (uint32_t)weight->shape[1],
                 .output_s1 = sums->shape[0],
                 .output_s2 = sums->shape[0] * matmul->slots,
                 GROUPING_OF(work, plan),
                 .columns = matmul->columns,
                 .split_columns = plan->split_columns,
                 .split_stride = sums->shape[0] * work->tokens,
                 .stages = plan->stages,
                 .depth = plan->depth,
                 .scale = weight->scale,
                 .gate_scale = gate ? gate->scale : 1}};
    if (!sums->span)
        BIND_FUSIONS(launch, work, index);
    const uint32_t row_tiles = (uint32_t)ghal_divide_up(
        weight->shape[1], (uint64_t)plan->warps * (gate || plan->teams > 1 ? 8 : 16));
    const bool grouped = matmul->ids.buffer;
    return GHAL_LAUNCH_GRID(&launch, &tiles_kernels[weight->type][plan->warps / 8],
                            grouped ? row_tiles : plan->tiles, grouped ? plan->tiles : row_tiles,
                            plan->splits);
}

static gpuhal_status finish(pass *work, uint32_t index) {
    const ghal_matmul *matmul = work->matmul;
    const ghal_tensor *sums = &work->sums[index];
    matmul_finish_launch launch = {
        work->op,
        .buffers = {.partial = scratch_binding(work, sums, GPUHAL_ACCESS_READ),
                    .gate = scratch_binding(work, &work->sums[GATE], GPUHAL_ACCESS_READ),
                    .ids = ids_binding(work)},
        .args = {.options = next_options(work),
                 .rows = (uint32_t)weight_of(matmul, index)->shape[1],
                 .splits = plan_of(work, index)->splits,
                 .slots = matmul->slots,
                 .experts = experts_of(matmul),
                 .ids_s1 = matmul->ids.strides[1]}};
    BIND_FUSIONS(launch, work, index);
    return GHAL_LAUNCH_GRID(&launch, &finish_kernel,
                            (uint32_t)ghal_divide_up(sums->shape[0], MATMUL_FINISH_ROWS),
                            work->tokens, 1);
}

static void lay_out_scratch(pass *work) {
    const ghal_matmul *matmul = work->matmul;
    const struct { uint32_t tokens, tiles; } sizes = {work->tokens, work->plans->tiles};
    if (matmul->ids.buffer)
        work->groups = reserve(work, PLACES_AT(sizes) + work->tokens, 1, 1);
    for (uint32_t i = 0; i < WEIGHTS; i++) {
        if (!has_weight(matmul, i))
            continue;
        const gpuhal_weight_info *weight = weight_of(matmul, i);
        const uint32_t packing = packing_of(weight);
        if (!work->packed[packing].span) {
            work->packed[packing] =
                reserve(work, matmul->columns >> (packing != PACK_F32), work->tokens, 1);
            work->scales[packing] = reserve(work, work->tokens, 1, 1);
        }
        if (plan_of(work, i)->splits > 1 || !finishes_itself(matmul, i))
            work->sums[i] = reserve(work, ghal_round_up(weight->shape[1], 4), work->tokens,
                                    plan_of(work, i)->splits);
    }
}

static gpuhal_status run_pass(pass *work) {
    const ghal_matmul *matmul = work->matmul;
    ghal_plan_tiles(work->op, matmul, work->tokens, work->plans);
    lay_out_scratch(work);
    GHAL_TRY(ghal_op_scratch(work->op, work->scratch_size, &work->scratch));
    if (matmul->ids.buffer)
        GHAL_TRY(group(work));
    for (uint32_t packing = 0; packing < PACKINGS; packing++)
        if (work->packed[packing].span)
            GHAL_TRY(pack(work, packing));
    work->sibling = 0;
    for (uint32_t i = 0; i < WEIGHTS; i++)
        if (i < matmul->product_count || work->sums[i].span)
            GHAL_TRY(multiply(work, i));
    work->sibling = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        if (work->sums[i].span)
            GHAL_TRY(finish(work, i));
    return GPUHAL_OK;
}

static bool takes_experts(const ghal_matmul *matmul) {
    for (uint32_t i = 0; i < matmul->product_count; i++)
        if (matmul->products[i].weight->shape[2] != experts_of(matmul))
            return false;
    return experts_of(matmul) < GROUPING_THREADS && matmul->slots <= MOST_SLOTS &&
           ghal_cuda_can_tile(matmul);
}

/* A matvec reads the weights again for each token, but is one launch. */
static bool beats_matvec(const ghal_matmul *matmul) {
    const gpuhal_weight_info *first = matmul->products[0].weight;
    if (matmul->ids.buffer || gpuhal_type_get_info(first->type)->block_weights > 1)
        return matmul->tokens >= FEWEST_TOKENS;
    uint64_t rows = 0;
    for (uint32_t i = 0; i < WEIGHTS; i++)
        rows += has_weight(matmul, i) ? weight_of(matmul, i)->shape[1] : 0;
    return matmul->tokens > MOST_MATVECS ||
           (matmul->tokens - 1) * rows * matmul->columns >= FLOATS_PER_LAUNCH;
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    for (uint32_t i = 0; i < matmul->product_count; i++)
        if (matmul->products[i].weight->shape[1] > MAX_ROWS / matmul->slots)
            return false;
    return beats_matvec(matmul) && op->info->compute_major >= 8 && !matmul->precise &&
           (!matmul->ids.buffer || takes_experts(matmul)) && matmul->columns % COLUMN_UNIT == 0 &&
           matmul->columns <= MAX_ROWS / matmul->slots && ghal_cuda_can_bind(op, matmul) &&
           ghal_tiles_fit(op, matmul);
}

/* The columns are split only for few sums, so those hardly count. */
static uint64_t tokens_per_pass(const ghal_matmul *matmul) {
    uint64_t floats = matmul->columns;
    for (uint32_t i = 0; i < WEIGHTS; i++)
        if (has_weight(matmul, i) && !finishes_itself(matmul, i))
            floats += weight_of(matmul, i)->shape[1];
    const uint64_t fitting = PASS_SCRATCH / sizeof(float) / floats / matmul->slots;
    return ghal_min(fitting > MATMUL_MOST_TOKENS ? fitting - fitting % MATMUL_MOST_TOKENS
                                                 : ghal_max(fitting, 1),
                    ghal_min(PASS_TOKENS, MAX_GRID / matmul->slots));
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    const uint64_t most = tokens_per_pass(matmul);
    for (uint64_t first = 0; first < matmul->tokens; first += most) {
        pass work = {op, matmul, (uint32_t)first,
                     (uint32_t)ghal_min(most, matmul->tokens - first) * matmul->slots};
        GHAL_TRY(run_pass(&work));
    }
    return GPUHAL_OK;
}

/* It is tried before matvec.c's rule, which would take a batch too. */
GHAL_DEFINE_RULE(cuda_matmul, matmul, takes, run)
