/* Lays out the matmul for a few tokens. It is tried before matmul.c's rule and matvec.c's. */
#include "backends/cuda/ops/rules.h"

#include "backends/cuda/ops/few_tokens.h"
#include "platform/error.h"

extern const ghal_blob ghal_cuda_few_tokens_code;

GHAL_DECLARE_LAUNCH(few_rows)

enum {
    MOST_TOKENS = 32,
    MOST_COLUMNS = 1 << 18,
    MOST_ROWS = 3 << 17,
    MOST_TILES = 1024,         /* of a thread block whose record is in scratch memory */
    RECORD_BUDGET = 1024,      /* or else its bytes of shared memory, for each warp */
    SPARE_BYTES = 32,          /* lanes may read past a row's end */
    LEFT_TO_OTHERS = 4096,     /* for small kernels to wait beside this one */
    EXPERTS_REREAD = 20 << 20, /* up to so many bytes, a matvec for each slot is quicker */
    FLOATS_TILED = 32 << 20,   /* past so many bytes, matmul.c is quicker for over 16 tokens */
    FLOATS_REREAD = 8 << 20,   /* up to so many bytes, a matvec for each token is quicker */
};

#define KERNEL(name, threads) \
    { name, NULL, &ghal_cuda_few_tokens_code, threads }
#define IN_WIDTHS(name) \
    { KERNEL(name, 4 * 32), KERNEL(name, 8 * 32), KERNEL(name, 12 * 32), KERNEL(name, 16 * 32) }
static const ghal_kernel kernels[][4] = {IN_WIDTHS("few_tokens_8"), IN_WIDTHS("few_tokens_16"),
                                         IN_WIDTHS("few_tokens_32")};
static const ghal_kernel pack_kernel = KERNEL("few_pack", FEW_SMALL_THREADS);
static const ghal_kernel experts_kernel = KERNEL("few_pack_experts", FEW_SMALL_THREADS);
static const ghal_kernel finish_kernel = KERNEL("few_finish", FEW_SMALL_THREADS);
static const ghal_kernel adding_kernel = KERNEL("few_add_splits", FEW_SMALL_THREADS);

typedef struct layout {
    uint32_t octets;              /* a group has so many times 8 tokens */
    uint32_t groups, busy_groups; /* the most, and as many as may be expected to have tokens */
    uint32_t warps, blocks, codebook_size, shared_size;
    bool starts_at_once; /* every thread block */
    few_rows_args args;
} layout;

static uint32_t divide_up(uint64_t value, uint64_t by) {
    return (uint32_t)ghal_divide_up(value, ghal_max(by, 1));
}

static uint32_t pairs_of(const ghal_matmul *matmul) {
    return matmul->tokens * matmul->slots;
}

/* From one pair of a token and a slot to the next. */
static uint32_t pair_stride(const ghal_matmul *matmul, const ghal_tensor *tensor) {
    return tensor->strides[matmul->slots > 1 ? 1 : 2];
}

static uint32_t tiles_of(const ghal_matmul *matmul, uint32_t index) {
    return index < matmul->product_count ? divide_up(matmul->products[index].weight->shape[1],
                                                     FEW_TILE_ROWS >> (!index && matmul->gate))
                                         : 0;
}

/* Gives each thread block the fewest tiles with which `room` blocks, or a multiple, are enough. */
static void share_tiles(const ghal_matmul *matmul, uint32_t room, uint32_t most, layout *plan) {
    const uint32_t all = tiles_of(matmul, 0) + tiles_of(matmul, 1) + tiles_of(matmul, 2);
    room *= divide_up(all, (uint64_t)room * most);
    for (plan->args.tiles = divide_up(all, room);; plan->args.tiles++) {
        plan->blocks = 0;
        for (uint32_t i = 0; i < MAX_MATRICES; i++) {
            plan->blocks += divide_up(tiles_of(matmul, i), plan->args.tiles);
            plan->args.matrices[i].end_block = (unsigned short)plan->blocks;
        }
        if (plan->blocks <= room || plan->args.tiles == most)
            return;
    }
}

/* False if a matrix lacks room for two stages. */
static bool fit_ring(const ghal_matmul *matmul, layout *plan) {
    const uint64_t ring =
        plan->shared_size - ghal_min(plan->args.ring_at + SPARE_BYTES, plan->shared_size);
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        const gpuhal_type_info *type = gpuhal_type_get_info(matmul->products[i].weight->type);
        const uint32_t chunk = FEW_CHUNK_COLUMNS / type->block_weights * type->block_bytes;
        /* An odd number of 16-byte units, so that rows fall in different banks, with one to spare
         * where rows may start inside a unit. */
        const uint32_t pitch = ((plan->args.chunks * chunk +
                                 (type->block_bytes % 16 && type->block_weights > 1 ? 30 : 0)) /
                                    16 |
                                1) *
                               16;
        few_weight *matrix = &plan->args.matrices[i];
        matrix->chunk_bytes = (unsigned short)chunk;
        matrix->pitch = (unsigned short)pitch;
        matrix->stages = (unsigned char)ghal_min(ring / FEW_TILE_ROWS / pitch, FEW_MOST_STAGES);
        if (matrix->stages < 2)
            return false;
    }
    return true;
}

/* Splits the columns among thread blocks of at most `warps`, and gives a multiprocessor as many
 * blocks as fit. They take all its shared memory, or the GPU would put too many on some. */
static bool fit(const ghal_op *op, const ghal_matmul *matmul, uint32_t warps, layout *plan) {
    few_rows_args *args = &plan->args;
    const uint32_t chunks = divide_up(matmul->columns, FEW_CHUNK_COLUMNS);
    const uint32_t token_bytes =
        (uint32_t)ghal_min(pairs_of(matmul), (uint64_t)8 * plan->octets) * 4;
    args->splits = 1 + (chunks - 1) / warps;
    args->chunks = divide_up(chunks, args->splits);
    plan->warps = 4 * divide_up(args->chunks, 4);
    const uint32_t most =
        args->splits > 1 ? MOST_TILES : RECORD_BUDGET * plan->warps / token_bytes / FEW_TILE_ROWS;
    for (uint32_t together = FEW_WARPS(plan->octets) / plan->warps; together; together--) {
        const uint32_t room = op->info->compute_units * together /
                              (uint32_t)ghal_max((uint64_t)args->splits * plan->busy_groups, 1);
        share_tiles(matmul, room ? room : 1, most, plan);
        plan->starts_at_once = plan->blocks <= room;
        args->record_at = FEW_WARPS_AT + plan->warps * FEW_WARP_BYTES(plan->octets);
        args->codebook_at =
            args->record_at + (args->splits > 1 ? 0 : token_bytes * FEW_RECORD_FLOATS(args->tiles));
        args->ring_at = 128 * divide_up(args->codebook_at + plan->codebook_size, 128);
        plan->shared_size =
            (uint32_t)(op->info->max_shared_size - LEFT_TO_OTHERS) / together / 128 * 128 -
            RESERVED_SHARED;
        if (fit_ring(matmul, plan))
            return true;
    }
    return false;
}

static void count_groups(const ghal_matmul *matmul, layout *plan) {
    plan->groups = plan->busy_groups = divide_up(matmul->tokens, (uint64_t)8 * plan->octets);
    if (!matmul->ids.buffer)
        return;
    const uint64_t experts = matmul->products[0].weight->shape[2];
    double unused = (double)experts;
    for (uint32_t i = 0; i < matmul->tokens; i++)
        unused *= 1 - (double)ghal_min(matmul->slots, experts) / (double)experts;
    plan->octets = 1;
    plan->groups = (uint32_t)ghal_min(pairs_of(matmul), experts + 1 + pairs_of(matmul) / 8);
    plan->busy_groups = (uint32_t)ghal_max(experts - (uint64_t)unused, pairs_of(matmul) / 8);
}

#define CODEBOOK_SIZE(NAME, name, bytes) type == GPUHAL_TYPE_##NAME ? (bytes):
#define IS_TYPE(NAME, ...) || type == GPUHAL_TYPE_##NAME

/* False for a type that the kernel lacks, where another is quicker, or where it does not fit. */
static bool lay_out(const ghal_op *op, const ghal_matmul *matmul, layout *plan) {
    *plan = (layout){matmul->tokens <= 8 ? 1 : matmul->tokens <= 16 ? 2 : 4};
    bool beats_matvec = matmul->tokens > FEW_UNPACKED_TOKENS;
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        const gpuhal_weight_info *weight = matmul->products[i].weight;
        const gpuhal_type type = weight->type;
        if (weight->shape[1] > MOST_ROWS)
            return false;
        if (ghal_has_unpacker(type)) {
            beats_matvec |= matmul->tokens > 1;
        } else if (false FEW_FLOAT_TYPES(IS_TYPE)) {
            if (plan->octets == 4 && weight->size > FLOATS_TILED && ghal_cuda_can_tile(matmul))
                return false;
            beats_matvec |= weight->size * (matmul->tokens - 1) > FLOATS_REREAD;
        } else if (false FEW_OTHER_TYPES(IS_TYPE)) {
            beats_matvec = true;
            plan->octets = 1;
            plan->codebook_size =
                (uint32_t)ghal_max(FEW_OTHER_TYPES(CODEBOOK_SIZE) 0, plan->codebook_size);
        } else {
            return false;
        }
    }
    count_groups(matmul, plan);
    /* Splits of 8 warps, where those of 16 would leave some idle. */
    const uint32_t chunks = divide_up(matmul->columns, FEW_CHUNK_COLUMNS);
    for (uint32_t warps = plan->octets == 1 && chunks % 16 == 8 ? 8 : FEW_WARPS(plan->octets);
         beats_matvec && warps >= 4; warps /= 2)
        if (fit(op, matmul, warps, plan))
            return !matmul->ids.buffer || plan->args.splits == 1;
    return false;
}

static bool has_even_pairs(const ghal_matmul *matmul, const ghal_tensor *tensor) {
    return !tensor->buffer ||
           tensor->strides[2] == (uint64_t)matmul->slots * pair_stride(matmul, tensor);
}

static bool takes_experts(const ghal_matmul *matmul) {
    const gpuhal_weight_info *first = matmul->products[0].weight;
    const uint64_t pairs = (uint64_t)matmul->tokens * matmul->slots;
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        const ghal_product *product = &matmul->products[i];
        if (product->weight->shape[2] != first->shape[2] || !ghal_bias_is_packed(product) ||
            !has_even_pairs(matmul, &product->output))
            return false;
    }
    return matmul->tokens > 1 && pairs <= FEW_MOST_PAIRS &&
           first->shape[2] < (1 << FEW_EXPERT_BITS) - 1 &&
           has_even_pairs(matmul, &matmul->residual) &&
           (matmul->tokens > FEW_UNPACKED_TOKENS ||
            first->row_size * first->shape[1] * pairs > EXPERTS_REREAD);
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    layout plan;
    return matmul->tokens <= MOST_TOKENS && op->info->compute_major >= 8 && !matmul->precise &&
           (!matmul->ids.buffer || takes_experts(matmul)) &&
           matmul->columns % INTEGER_LANE_COLUMNS == 0 && matmul->columns <= MOST_COLUMNS &&
           (!matmul->gate || matmul->gate->type == matmul->products[0].weight->type) &&
           ghal_cuda_can_bind(op, matmul) && lay_out(op, matmul, &plan);
}

static void bind_product(few_rows_launch *launch, const ghal_matmul *matmul, uint32_t index) {
    const ghal_product *product = &matmul->products[index];
    const gpuhal_weight_info *weight = product->weight;
    few_weight *matrix = &launch->args.matrices[index];
    if (weight) {
        matrix->type = (unsigned char)weight->type;
        matrix->rows = (uint32_t)weight->shape[1];
        matrix->output_stride = pair_stride(matmul, &product->output);
        matrix->scale = weight->scale;
    }
    launch->args.options |= product->bias.buffer ? WITH_BIAS_OF(index) : 0;
    *GHAL_NTH_BINDING(launch, weight, index) = ghal_cuda_weight_binding(matmul, weight);
    *GHAL_NTH_BINDING(launch, bias, index) = ghal_cuda_binding(&product->bias, GPUHAL_ACCESS_READ);
    *GHAL_NTH_BINDING(launch, output, index) =
        ghal_cuda_binding(&product->output, GPUHAL_ACCESS_WRITE);
}

/* It holds the packed input, and then the records or the experts' groups. */
static gpuhal_status bind_scratch(few_rows_launch *launch, uint32_t blocks) {
    few_rows_args *args = &launch->args;
    uint64_t size = 0;
    if (args->options & WITH_PACKED_INPUT)
        size = ghal_divide_up(args->columns, FEW_CHUNK_COLUMNS) * divide_up(args->tokens, 8) *
               FEW_PACKED_BYTES;
    if (args->options & WITH_IDS) {
        size = ghal_divide_up(args->columns, FEW_CHUNK_COLUMNS) * args->tokens * FEW_PACKED_BYTES;
        args->groups_at = (uint32_t)size;
        size += args->tokens * sizeof(few_group);
    }
    if (args->splits > 1) {
        args->record_at = (uint32_t)size;
        size +=
            sizeof(float) * FEW_RECORD_FLOATS(args->tiles) * args->tokens * blocks * args->splits;
    }
    launch->buffers.scratch = (gpuhal_binding){.size = size, .access = GPUHAL_ACCESS_READ_WRITE};
    return size ? ghal_op_scratch(launch->op, size, &launch->buffers.scratch.buffer) : GPUHAL_OK;
}

/* A block that finds no room beside the last product would keep one of the next from starting. */
static gpuhal_status pack(few_rows_launch *launch) {
    const few_rows_args *args = &launch->args;
    const uint32_t runs = divide_up(args->columns, FEW_SMALL_THREADS / 32 * FEW_CHUNK_COLUMNS);
    if (args->options & WITH_IDS)
        return GHAL_LAUNCH_GRID(launch, &experts_kernel, runs, args->tokens + 1, 1);
    const bool in_pairs =
        !(args->options & WITH_WEIGHT) && runs * args->tokens > launch->op->info->compute_units;
    return GHAL_LAUNCH_GRID(launch, &pack_kernel, runs, divide_up(args->tokens, 1 + in_pairs), 1);
}

/* A thread takes one row of a token if they can all wait at once, and else four. */
static gpuhal_status finish(few_rows_launch *launch, const ghal_matmul *matmul, uint32_t blocks) {
    const few_rows_args *args = &launch->args;
    const uint64_t outputs = (uint64_t)args->tokens * args->tiles * FEW_TILE_ROWS >>
                             (matmul->gate && matmul->product_count == 1);
    const bool only_adds =
        !matmul->gate && !matmul->norm_weight.buffer && args->splits <= FEW_ADDED_SPLITS &&
        outputs * blocks <= 2ull * FEW_SMALL_THREADS * launch->op->info->compute_units;
    launch->shared_size = 0;
    return GHAL_LAUNCH_GRID(launch, only_adds ? &adding_kernel : &finish_kernel, blocks,
                            divide_up(outputs / (only_adds ? 1 : 4), FEW_SMALL_THREADS), 1);
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    layout plan;
    lay_out(op, matmul, &plan);
    few_rows_launch launch = {
        op,
        .buffers = {ghal_cuda_binding(&matmul->input, GPUHAL_ACCESS_READ),
                    ghal_cuda_binding(&matmul->norm_weight, GPUHAL_ACCESS_READ),
                    ghal_cuda_binding(&matmul->residual, GPUHAL_ACCESS_READ),
                    ghal_cuda_weight_binding(matmul, matmul->gate),
                    .ids = ghal_cuda_binding(&matmul->ids, GPUHAL_ACCESS_READ)},
        .args = plan.args};
    few_rows_args *args = &launch.args;
    const bool has_ids = matmul->ids.buffer;
    const bool packs = matmul->tokens > FEW_UNPACKED_TOKENS || has_ids;
    /* Other types are bound by their decoding, or have tiles too large to hold back. */
    const bool paces = packs && !has_ids && plan.starts_at_once &&
                       ghal_has_unpacker(matmul->products[0].weight->type);
    args->options = ghal_matmul_options(matmul) | (matmul->gate ? WITH_GATE_WEIGHT : 0) |
                    (matmul->residual.buffer ? WITH_RESIDUAL : 0) |
                    (packs ? WITH_PACKED_INPUT : 0) | (paces ? WITH_PACING : 0) |
                    (plan.codebook_size ? WITH_CODEBOOK : 0);
    args->columns = matmul->columns;
    args->tokens = pairs_of(matmul);
    args->slots = (unsigned short)matmul->slots;
    args->experts = (unsigned short)matmul->products[0].weight->shape[2];
    args->ids_stride = matmul->ids.strides[1];
    args->input_slot_stride = matmul->input.strides[1];
    args->input_stride = matmul->input.strides[2];
    args->residual_stride = pair_stride(matmul, &matmul->residual);
    args->gate_scale = matmul->gate ? matmul->gate->scale : 1;
    args->epsilon = matmul->norm_epsilon;
    for (uint32_t i = 0; i < MAX_MATRICES; i++)
        bind_product(&launch, matmul, i);
    GHAL_TRY(bind_scratch(&launch, plan.blocks));

    if (packs)
        GHAL_TRY(pack(&launch));
    launch.shared_size = plan.shared_size;
    GHAL_TRY(GHAL_LAUNCH_GRID(&launch, &kernels[plan.octets / 2][plan.warps / 4 - 1], plan.blocks,
                              args->splits, plan.groups));
    return args->splits > 1 ? finish(&launch, matmul, plan.blocks) : GPUHAL_OK;
}

GHAL_DEFINE_RULE(cuda_few_tokens, matmul, takes, run)
