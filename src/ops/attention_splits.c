/* Attention in splits of the positions, and the merging of their results. */
#include "ops/attention.h"

#include "platform/error.h"
#include "platform/numbers.h"

gpuhal_status ghal_bind_attention(attention_launch *launch, const ghal_attention *attention,
                                  uint32_t splits, ghal_tensor *target) {
    const uint32_t *shape = attention->output.shape;
    *target = attention->output;
    if (splits > 1) {
        *target = ghal_tensor_packed(NULL, 0, (shape[0] + 2) * splits, shape[1], shape[2]);
        GHAL_TRY(ghal_op_scratch(launch->op, target->span, &target->buffer));
    }
    launch->args = attention->args;
    launch->args.splits = splits;
    GHAL_BIND_TENSOR(launch, queries, &attention->queries, READ);
    GHAL_BIND_CACHE(launch, &attention->cache, READ);
    GHAL_BIND(launch, bounds, &attention->bounds, READ);
    if (attention->mask.buffer)
        launch->args.SUMMARY_STRIDE = attention->bounds.strides[1];
    GHAL_BIND_ROWS(launch, mask,
                   attention->cache.paging ? &attention->cache.pages : &attention->mask, READ);
    GHAL_BIND_TENSOR(launch, output, target, WRITE);
    return GPUHAL_OK;
}

gpuhal_status ghal_portable_merge(const ghal_op *op, const ghal_tensor *parts, uint32_t splits,
                                  const ghal_attention *attention) {
    attention_merge_launch launch = {
        op, .args = {.options = (attention->sinks.buffer ? WITH_SINKS : 0) |
                                (attention->log_sums.buffer ? WITH_LOG_SUMS : 0),
                     .head_size = attention->output.shape[0],
                     .heads = attention->args.heads,
                     .splits = splits}};
    ghal_bind(op, &launch.buffers.parts, parts, GPUHAL_ACCESS_READ);
    GHAL_BIND(&launch, sinks, &attention->sinks, READ);
    GHAL_BIND_ROWS(&launch, log_sums, &attention->log_sums, WRITE);
    GHAL_BIND_TENSOR(&launch, output, &attention->output, WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, attention_merge, ghal_tensor_rows(&attention->output));
}

static ghal_attention some_tokens(const ghal_attention *attention, uint32_t first, uint32_t most) {
    ghal_attention some = *attention;
    some.queries = ghal_tensor_slice(&attention->queries, 2, first, most);
    some.output = ghal_tensor_slice(&attention->output, 2, first, most);
    some.cache.positions = ghal_tensor_slice(&attention->cache.positions, 0, first, most);
    some.cache.sequences = ghal_tensor_slice(&attention->cache.sequences, 0, first, most);
    some.log_sums = ghal_tensor_slice(&attention->log_sums, 1, first, most);
    if (attention->mask.buffer) {
        some.mask = ghal_tensor_slice(&attention->mask, 1, first, most);
        some.bounds = ghal_tensor_slice(&attention->bounds, 1, first, most);
    }
    return some;
}

/* The tiled kernel's workgroups for each split. */
static uint64_t tiles_of(const ghal_attention *attention) {
    const uint32_t *shape = attention->output.shape;
    const uint64_t sharing = attention->args.heads_per_kv;
    return ghal_divide_up(shape[0], SLICE_COLUMNS) * (shape[1] / sharing) *
           ghal_divide_up(shape[2] * sharing, QUERY_ROWS);
}

/* `token_groups` is the workgroups for each split of a token, or zero for the tiled kernel. */
static gpuhal_status launch_batches(const ghal_op *op, const ghal_kernel *kernel, uint32_t variant,
                                    const ghal_attention *attention, uint64_t token_groups,
                                    uint32_t splits) {
    const uint32_t *shape = attention->output.shape;
    uint64_t token_size = sizeof(float) * (shape[0] + 2) * splits * shape[1];
    uint32_t batch = splits == 1 ? UINT32_MAX >> TILED_TOKENS_SHIFT
                                 : (uint32_t)ghal_divide_up(GHAL_BATCH_SCRATCH, token_size);
    for (uint64_t first = 0; first < shape[2]; first += batch) {
        ghal_attention some = some_tokens(attention, (uint32_t)first, batch);
        attention_launch launch = {op, .variant = variant};
        ghal_tensor target;
        GHAL_TRY(ghal_bind_attention(&launch, &some, splits, &target));
        if (!token_groups)
            launch.args.splits |= some.output.shape[2] << TILED_TOKENS_SHIFT;
        uint64_t groups = token_groups ? token_groups * some.output.shape[2] : tiles_of(&some);
        GHAL_TRY(GHAL_LAUNCH_LINE(&launch, kernel, groups * splits));
        if (splits > 1)
            GHAL_TRY(ghal_portable_merge(op, &target, splits, &some));
    }
    return GPUHAL_OK;
}

gpuhal_status ghal_launch_attention(const ghal_op *op, const ghal_kernel *kernel, uint32_t variant,
                                    const ghal_attention *attention, uint64_t groups,
                                    uint32_t splits) {
    const attention_args *args = &attention->args;
    const uint32_t longest =
        LONGEST_SPLIT >>
        (ghal_max(args->head_size, attention->output.shape[0]) > GPUHAL_MAX_HEAD_SIZE);
    splits = (uint32_t)ghal_max(splits, ghal_fewest_splits(attention));
    if (ghal_cuts_loops_short(op))
        splits = (uint32_t)ghal_max(splits, ghal_divide_up(ghal_most_visible(attention), longest));
    if (splits > SHARED_FLOATS)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                         "on a software device a token attends to at most %u positions; use a "
                         "smaller cache or a window",
                         SHARED_FLOATS * longest);
    return launch_batches(op, kernel, variant, attention, groups / attention->output.shape[2],
                          splits);
}

enum { POSITIONS_PER_SPLIT = 256, MAX_SPLITS = 64, GROUPS_PER_UNIT = 4, FEWEST_TILED_ROWS = 8 };

static uint32_t splits_to_fill(const ghal_op *op, const ghal_attention *attention,
                               uint64_t groups) {
    uint64_t wanted = (uint64_t)ghal_compute_units(op->info) * GROUPS_PER_UNIT / groups;
    uint64_t most = ghal_divide_up(attention->cache.capacity, POSITIONS_PER_SPLIT);
    return (uint32_t)ghal_max(ghal_min(ghal_min(wanted, most), MAX_SPLITS),
                              ghal_fewest_splits(attention));
}

/* Where loops are cut short, a workgroup gets through so many tiles, in a pass for each token. */
static uint64_t fewest_tiled_splits(const ghal_op *op, const ghal_attention *attention) {
    enum { MOST_TILES = 48 };
    uint64_t passes = ghal_min(QUERY_ROWS / attention->args.heads_per_kv + 2, QUERY_ROWS);
    return ghal_cuts_loops_short(op)
               ? ghal_divide_up(attention->cache.capacity, MOST_TILES / passes * MASK_TILE)
               : 1;
}

gpuhal_status ghal_portable_attention(const ghal_op *op, const ghal_attention *attention) {
    const ghal_kernel *kernels = op->dialect->portable;
    const uint64_t tokens = attention->output.shape[2];
    const uint64_t fewest = fewest_tiled_splits(op, attention);
    if (ghal_has_threads(op) && tokens * attention->args.heads_per_kv >= FEWEST_TILED_ROWS &&
        fewest <= MAX_SPLITS)
        return launch_batches(
            op, &kernels[GHAL_PORTABLE_attention_tiled], 0, attention, 0,
            (uint32_t)ghal_max(splits_to_fill(op, attention, tiles_of(attention)), fewest));
    const uint64_t rows = tokens * attention->args.heads;
    return ghal_launch_attention(op, &kernels[GHAL_PORTABLE_attention], 0, attention, rows,
                                 splits_to_fill(op, attention, rows));
}
