/* Lays out the tiled matmul: its steps, its splits of the columns and its scratch memory. */
#include "backends/vulkan/ops/tile_shapes.h"

#include "ops/matmul.h"
#include "platform/error.h"

extern const ghal_blob ghal_spirv_tuned_matmul_pack, ghal_spirv_tuned_matmul_group,
    ghal_spirv_tuned_matmul_finish;

GHAL_DECLARE_SIGNATURE(matmul_pack, 0)
GHAL_DECLARE_SIGNATURE(matmul_group, 0)
GHAL_DECLARE_SIGNATURE(matmul_tiles, 0)
GHAL_DECLARE_SIGNATURE(matmul_finish, 0)

enum {
    FEWEST_FOR_MATRICES = 7, /* tokens that beat the matvec */
    FEWEST_FOR_DOTS = 9,
    SPLIT_UNIT = 256, /* columns; a whole number of any step */
    MOST_SPLITS = 16, /* or half as many, where tiles have this many tokens to add up: */
    MANY_TOKENS = 64,
    LONGEST_SOFTWARE_SPLIT = 8192, /* see LONGEST_RUN */
    BATCH_SCRATCH = 96 << 20,      /* more tokens than fit in it take several batches */
    MOST_PASSES = 16384,           /* a batch */
    REGION_ALIGNMENT = 256,
};

static const ghal_kernel pack_sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matmul_pack);
static const ghal_kernel group_sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matmul_group);
static const ghal_kernel finish_kernel = VULKAN_SIZED(matmul_finish, FINISH_THREADS);

static const ghal_tensor absent;

/* How one product is made. */
typedef struct layout {
    bool is_direct;         /* the tiles apply its fusions, with no kernel to finish it */
    ghal_tensor sums, gate; /* [rows in whole quads, passes, splits], where they are needed */
} layout;

/* Some of the op's tokens. */
typedef struct batch {
    const ghal_op *op;
    const ghal_tile_shape *shape;
    ghal_matmul matmul;
    uint32_t passes;
    uint32_t tiles; /* with experts, the most that there can be */
    uint32_t split_columns;
    uint32_t splits;
    uint64_t scratch_size;
    gpuhal_buffer *scratch;
    ghal_tensor packed, factors, places; /* like a layout's, these are places in `scratch` */
    layout layouts[GHAL_MAX_PRODUCTS];
} batch;

static uint32_t experts_of(const ghal_matmul *matmul) {
    return (uint32_t)matmul->products[0].weight->shape[2];
}

static uint64_t passes_per_expert(const ghal_matmul *matmul) {
    return (uint64_t)matmul->tokens * matmul->slots / experts_of(matmul);
}

/* An expert's count is uneven, so it takes a larger tile than its mean needs. */
static const ghal_tile_shape *shape_for(const ghal_op *op, const ghal_matmul *matmul) {
    return ghal_vulkan_tile_shape(op->info,
                                  passes_per_expert(matmul) * (matmul->ids.buffer ? 3 : 2) / 2);
}

/* In words. */
static uint32_t packed_length(const ghal_op *op, const ghal_matmul *matmul) {
    const uint32_t quads = ghal_vulkan_has_matrices(op->info) ? HALVES_QUADS : ROUNDED_QUADS;
    return (uint32_t)ghal_round_up(matmul->columns, SPLIT_UNIT) / UNIT * quads * 4;
}

static ghal_tensor reserve(batch *work, uint32_t n0, uint32_t n1, uint32_t n2) {
    const ghal_tensor region = ghal_tensor_packed(NULL, work->scratch_size, n0, n1, n2);
    work->scratch_size += ghal_round_up(region.span, REGION_ALIGNMENT);
    return region;
}

static gpuhal_binding in_scratch(const batch *work, const ghal_tensor *region,
                                 gpuhal_access access) {
    return (gpuhal_binding){region->span ? work->scratch : NULL, region->offset, region->span,
                            access};
}

/* A matmul's products run side by side, so the columns are split only until all of them together
 * fill the device. */
static uint32_t split_columns(const batch *work) {
    const ghal_matmul *matmul = &work->matmul;
    uint64_t groups = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        groups += ghal_divide_up(matmul->products[i].weight->shape[1], work->shape->rows)
                  << (!i && matmul->gate);
    const uint64_t wanted = (uint64_t)ghal_vulkan_units(work->op->info) * work->shape->per_unit;
    const uint64_t splits = ghal_min(ghal_max(wanted / ghal_max(groups * work->tiles, 1), 1),
                                     MOST_SPLITS >> (work->shape->tokens >= MANY_TOKENS));
    const uint64_t columns = ghal_round_up(ghal_divide_up(matmul->columns, splits), SPLIT_UNIT);
    return (uint32_t)(ghal_cuts_loops_short(work->op) ? ghal_min(columns, LONGEST_SOFTWARE_SPLIT)
                                                      : columns);
}

static void lay_out_product(batch *work, uint32_t index) {
    const ghal_matmul *matmul = &work->matmul;
    const ghal_product *product = &matmul->products[index];
    const uint32_t rows = product->output.shape[0];
    layout *own = &work->layouts[index];
    own->is_direct = work->splits == 1 && rows % 4 == 0 &&
                     ghal_tensor_aligned(&product->output, GHAL_WIDE_LOAD) &&
                     ghal_tensor_aligned(&product->bias, GHAL_WIDE_LOAD) &&
                     (index || ghal_tensor_aligned(&matmul->residual, GHAL_WIDE_LOAD));
    if (!own->is_direct)
        own->sums = reserve(work, (uint32_t)ghal_round_up(rows, 4), work->passes, work->splits);
    if (!index && matmul->gate)
        own->gate = reserve(work, (uint32_t)ghal_round_up(rows, 4), work->passes, work->splits);
}

static void lay_out(batch *work) {
    const ghal_matmul *matmul = &work->matmul;
    const uint32_t inputs = (uint32_t)ghal_tensor_rows(&matmul->input);
    work->passes = matmul->tokens * matmul->slots;
    work->tiles = (uint32_t)ghal_divide_up(work->passes, work->shape->tokens);
    work->packed = reserve(work, packed_length(work->op, matmul), inputs, 1);
    work->factors = reserve(work, inputs, 1, 1);
    if (matmul->ids.buffer) {
        work->tiles = (uint32_t)ghal_min(work->tiles + experts_of(matmul), work->passes);
        work->places = reserve(work, work->tiles * TILE_WORDS + work->passes, 1, 1);
    }
    work->split_columns = split_columns(work);
    work->splits = (uint32_t)ghal_divide_up(matmul->columns, work->split_columns);
    for (uint32_t i = 0; i < matmul->product_count; i++)
        lay_out_product(work, i);
}

static gpuhal_status group(const batch *work) {
    matmul_group_launch launch = {
        work->op, .buffers.places = in_scratch(work, &work->places, GPUHAL_ACCESS_WRITE),
        .args = {.passes = work->passes,
                 .slots = work->matmul.slots,
                 .experts = experts_of(&work->matmul),
                 .tile = work->shape->tokens,
                 .tiles = work->tiles}};
    GHAL_BIND_ROWS(&launch, ids, &work->matmul.ids, READ);
    return GHAL_LAUNCH_LINE(&launch, ghal_vulkan_fit(work->op->info, group_sizes, 1024), 1);
}

static gpuhal_status pack(const batch *work) {
    const ghal_matmul *matmul = &work->matmul;
    const uint32_t inputs = work->factors.shape[0];
    const bool fills_device = inputs > ghal_vulkan_units(work->op->info);
    matmul_pack_launch launch = {
        work->op, .variant = ghal_vulkan_has_matrices(work->op->info) ? 0 : PACK_AS_INTEGERS,
        .buffers = {.packed = in_scratch(work, &work->packed, GPUHAL_ACCESS_WRITE),
                    .factors = in_scratch(work, &work->factors, GPUHAL_ACCESS_WRITE)},
        .args = {.options = ghal_matmul_options(matmul),
                 .columns = matmul->columns,
                 .pitch = work->packed.shape[0] / 4,
                 .slots = matmul->input.shape[1],
                 .epsilon = matmul->norm_epsilon}};
    GHAL_BIND_TENSOR(&launch, input, &matmul->input, READ);
    GHAL_BIND(&launch, norm_weight, &matmul->norm_weight, READ);
    return GHAL_LAUNCH_LINE(
        &launch, ghal_vulkan_fit(work->op->info, pack_sizes, fills_device ? 256 : 1024), inputs);
}

/* The caller has bound the output and the fusions. */
static gpuhal_status multiply(const batch *work, const gpuhal_weight_info *weight,
                              matmul_tiles_launch *launch) {
    const ghal_op *op = work->op;
    const ghal_matmul *matmul = &work->matmul;
    matmul_tiles_args *args = &launch->args;
    launch->variant = ghal_vulkan_tiles_variant(op->info, work->shape, weight->type);
    launch->buffers.packed = in_scratch(work, &work->packed, GPUHAL_ACCESS_READ);
    launch->buffers.factors = in_scratch(work, &work->factors, GPUHAL_ACCESS_READ);
    launch->buffers.places = in_scratch(work, &work->places, GPUHAL_ACCESS_READ);
    args->source_at = ghal_vulkan_bind_weight(op, &launch->buffers.source, weight);
    if (op->queue)
        GHAL_TRY(ghal_bind_codebook(op, &launch->buffers.codebook, weight->type));
    args->options |= ghal_matmul_options(matmul);
    args->columns = matmul->columns;
    args->pitch = work->packed.shape[0] / 4;
    args->rows = (uint32_t)weight->shape[1];
    args->passes = work->passes;
    args->slots = matmul->slots;
    args->passes_per_input = matmul->slots / matmul->input.shape[1];
    args->experts = experts_of(matmul);
    args->row_bytes = (uint32_t)weight->row_size;
    args->scale = weight->scale;
    args->split_columns = work->split_columns;
    return GHAL_LAUNCH_GRID(launch, ghal_vulkan_tiles_kernel(op->info, work->shape, weight->type),
                            work->tiles, (uint32_t)ghal_divide_up(args->rows, work->shape->rows),
                            work->splits);
}

static gpuhal_status multiply_to_scratch(const batch *work, const gpuhal_weight_info *weight,
                                         const ghal_tensor *sums) {
    const uint32_t quads = sums->shape[0] / 4;
    matmul_tiles_launch launch = {
        work->op,
        .buffers = {.bias.access = GPUHAL_ACCESS_READ,
                    .gate.access = GPUHAL_ACCESS_READ,
                    .residual.access = GPUHAL_ACCESS_READ,
                    .output = in_scratch(work, sums, GPUHAL_ACCESS_WRITE)},
        .args = {.split_stride = quads * work->passes,
                 .output_s1 = quads,
                 .output_s2 = quads * work->matmul.slots}};
    return multiply(work, weight, &launch);
}

/* For a launch of either kernel that can end a product. */
#define BIND_FUSIONS(launch, work, index)                                           \
    do {                                                                            \
        const ghal_product *product = &(work)->matmul.products[index];              \
        const ghal_tensor *residual = (index) ? &absent : &(work)->matmul.residual; \
        (launch)->buffers.gate =                                                    \
            in_scratch(work, &(work)->layouts[index].gate, GPUHAL_ACCESS_READ);     \
        GHAL_BIND_ROWS(launch, bias, &product->bias, READ);                         \
        GHAL_BIND_TENSOR(launch, residual, residual, READ);                         \
        GHAL_BIND_TENSOR(launch, output, &product->output, WRITE);                  \
        (launch)->args.options = ghal_matmul_options(&(work)->matmul) |             \
                                 (product->bias.buffer ? WITH_BIAS : 0) |           \
                                 ((launch)->buffers.gate.buffer ? WITH_GATE : 0) |  \
                                 (residual->buffer ? WITH_RESIDUAL : 0);            \
    } while (0)

static gpuhal_status multiply_directly(const batch *work, uint32_t index) {
    matmul_tiles_launch launch = {work->op};
    matmul_tiles_args *args = &launch.args;
    BIND_FUSIONS(&launch, work, index);
    uint32_t *places[] = {&args->bias_at,     &args->bias_s1,     &args->residual_at,
                          &args->residual_s1, &args->residual_s2, &args->output_at,
                          &args->output_s1,   &args->output_s2};
    for (size_t i = 0; i < GHAL_COUNT(places); i++)
        *places[i] /= 4;
    return multiply(work, work->matmul.products[index].weight, &launch);
}

static gpuhal_status finish(const batch *work, uint32_t index) {
    const layout *own = &work->layouts[index];
    const uint32_t rows = work->matmul.products[index].output.shape[0];
    matmul_finish_launch launch = {work->op,
                                   .buffers.sums = in_scratch(work, &own->sums, GPUHAL_ACCESS_READ),
                                   .args = {.rows = rows,
                                            .sums_pitch = own->sums.shape[0],
                                            .slots = work->matmul.slots,
                                            .experts = experts_of(&work->matmul),
                                            .splits = work->splits,
                                            .split_stride = own->sums.strides[2]}};
    BIND_FUSIONS(&launch, work, index);
    GHAL_BIND_ROWS(&launch, ids, &work->matmul.ids, READ);
    return GHAL_LAUNCH_GRID(&launch, &finish_kernel, (uint32_t)ghal_divide_up(rows, FINISH_THREADS),
                            work->passes, 1);
}

/* Kernels that need nothing of each other are together, so that no barrier comes between them. */
static gpuhal_status run_batch(batch *work) {
    const ghal_matmul *matmul = &work->matmul;
    const layout *layouts = work->layouts;
    lay_out(work);
    GHAL_TRY(ghal_op_scratch(work->op, work->scratch_size, &work->scratch));
    GHAL_TRY(pack(work));
    if (matmul->ids.buffer)
        GHAL_TRY(group(work));
    if (matmul->gate)
        GHAL_TRY(multiply_to_scratch(work, matmul->gate, &layouts->gate));
    for (uint32_t i = 0; i < matmul->product_count; i++)
        GHAL_TRY(layouts[i].is_direct
                     ? multiply_directly(work, i)
                     : multiply_to_scratch(work, matmul->products[i].weight, &layouts[i].sums));
    for (uint32_t i = 0; i < matmul->product_count; i++)
        if (!layouts[i].is_direct)
            GHAL_TRY(finish(work, i));
    return GPUHAL_OK;
}

/* Splits are not counted, since only small batches have them. */
static uint64_t tokens_per_batch(const ghal_op *op, const ghal_matmul *matmul) {
    uint64_t rows = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        rows += matmul->products[i].weight->shape[1] << (!i && matmul->gate);
    if (ghal_cuts_loops_short(op))
        rows *= ghal_divide_up(matmul->columns, LONGEST_SOFTWARE_SPLIT);
    const uint64_t words =
        rows * matmul->slots + (uint64_t)packed_length(op, matmul) * matmul->input.shape[1];
    return ghal_min(BATCH_SCRATCH / sizeof(float) / words, MOST_PASSES / matmul->slots);
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    const ghal_tile_shape *shape = shape_for(op, matmul);
    uint32_t most = (uint32_t)tokens_per_batch(op, matmul);
    most -= most > shape->tokens && most < matmul->tokens ? most % shape->tokens : 0;
    for (uint32_t first = 0; first < matmul->tokens; first += most) {
        batch work = {op, shape, *matmul};
        ghal_matmul *some = &work.matmul;
        some->tokens = (uint32_t)ghal_min(most, matmul->tokens - first);
        some->input = ghal_tensor_slice(&matmul->input, 2, first, most);
        some->residual = ghal_tensor_slice(&matmul->residual, 2, first, most);
        some->ids = ghal_tensor_slice(&matmul->ids, 1, first, most);
        for (uint32_t i = 0; i < matmul->product_count; i++)
            some->products[i].output =
                ghal_tensor_slice(&matmul->products[i].output, 2, first, most);
        GHAL_TRY(run_batch(&work));
    }
    return GPUHAL_OK;
}

static bool takes_weight(const ghal_op *op, const ghal_matmul *matmul, const ghal_tile_shape *shape,
                         const gpuhal_weight_info *weight) {
    const uint32_t *grid = op->info->max_workgroup_count;
    return ghal_vulkan_can_bind(op, weight) && weight->shape[2] == experts_of(matmul) &&
           weight->shape[1] <= ghal_min(grid[0], grid[1]) * ghal_min(shape->rows, FINISH_THREADS) &&
           ghal_vulkan_tiles_kernel(op->info, shape, weight->type);
}

/* The matvec reads a weight again for each pair of tokens, or for each pass of an expert, but is
 * one kernel. The portable kernel is slower than either. */
static bool has_enough_tokens(const ghal_op *op, const ghal_matmul *matmul) {
    if (!ghal_has_unpacker(matmul->products[0].weight->type))
        return matmul->tokens > 1;
    const uint32_t fewest =
        ghal_vulkan_has_matrices(op->info) ? FEWEST_FOR_MATRICES : FEWEST_FOR_DOTS;
    return matmul->tokens >= fewest && passes_per_expert(matmul) >= 2;
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    if (matmul->precise || !has_enough_tokens(op, matmul))
        return false;
    const ghal_tile_shape *shape = shape_for(op, matmul);
    if (!shape || matmul->columns % UNIT || matmul->columns > LONGEST_RUN ||
        experts_of(matmul) > MOST_GROUPED_EXPERTS || !ghal_input_loads_wide(matmul) ||
        op->info->max_bindings < GHAL_BINDING_COUNT(matmul_tiles))
        return false;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        if (!takes_weight(op, matmul, shape, matmul->products[i].weight))
            return false;
    return (!matmul->gate || takes_weight(op, matmul, shape, matmul->gate)) &&
           tokens_per_batch(op, matmul);
}

/* It is tried before matvec.c's rule, which would take a batch too. */
GHAL_DEFINE_RULE(vulkan_matmul, matmul, takes, run)
