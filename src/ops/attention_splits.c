/* Attention in splits of the positions, and the merging of their results. */
#include "ops/dialect.h"

#include "platform/error.h"
#include "platform/numbers.h"

void ghal_bind_attention(ghal_launch *launch, const ghal_attention *attention,
                         const ghal_tensor *output, attention_args *args) {
    const ghal_cache *cache = &attention->cache;
    GHAL_BIND(launch, *args, queries, &attention->queries, GPUHAL_ACCESS_READ);
    GHAL_BIND_CACHE(launch, *args, key_cache, &cache->keys, GPUHAL_ACCESS_READ);
    GHAL_BIND_CACHE(launch, *args, value_cache, &cache->values, GPUHAL_ACCESS_READ);
    args->positions_at = ghal_bind(launch, &cache->positions, GPUHAL_ACCESS_READ);
    args->sequences_at = ghal_bind(launch, &cache->sequences, GPUHAL_ACCESS_READ);
    args->lengths_at = ghal_bind(launch, &attention->lengths, GPUHAL_ACCESS_READ);
    GHAL_BIND(launch, *args, output, output, GPUHAL_ACCESS_WRITE);
}

gpuhal_status ghal_attention_target(const ghal_op *op, const ghal_attention *attention,
                                    uint32_t splits, ghal_tensor *target) {
    const uint32_t *shape = attention->output.shape;
    *target = attention->output;
    if (splits == 1)
        return GPUHAL_OK;
    *target = ghal_tensor_packed(NULL, 0, (shape[0] + 2) * splits, shape[1], shape[2]);
    return ghal_op_scratch(op, target->span, &target->buffer);
}

attention_merge_args ghal_bind_merge(ghal_launch *launch, const ghal_tensor *parts, uint32_t splits,
                                     const ghal_tensor *output) {
    attention_merge_args args = {
        .head_size = output->shape[0], .heads = output->shape[1], .splits = splits};
    ghal_bind(launch, parts, GPUHAL_ACCESS_READ);
    GHAL_BIND(launch, args, output, output, GPUHAL_ACCESS_WRITE);
    return args;
}

gpuhal_status ghal_merge_attention(const ghal_op *op, const ghal_attention *attention,
                                   uint32_t splits, const ghal_tensor *parts) {
    if (splits == 1)
        return GPUHAL_OK;
    ghal_launch launch = {.op = op};
    attention_merge_args args = ghal_bind_merge(&launch, parts, splits, &attention->output);
    return GHAL_LAUNCH_PORTABLE(&launch, attention_merge, ghal_tensor_rows(&attention->output),
                                args);
}

static ghal_attention some_tokens(const ghal_attention *attention, uint32_t first, uint32_t most) {
    ghal_attention some = *attention;
    some.queries = ghal_tensor_slice(&attention->queries, 2, first, most);
    some.output = ghal_tensor_slice(&attention->output, 2, first, most);
    some.cache.positions = ghal_tensor_slice(&attention->cache.positions, 0, first, most);
    some.cache.sequences = ghal_tensor_slice(&attention->cache.sequences, 0, first, most);
    return some;
}

static uint64_t most_visible(const ghal_attention *attention) {
    uint64_t sides = attention->args.options & WITH_FUTURE ? 2 : 1;
    return ghal_min(sides * attention->args.window, attention->cache.keys.shape[2]);
}

gpuhal_status ghal_launch_attention(ghal_launch *launch, const ghal_kernel *kernel,
                                    const ghal_attention *attention, uint64_t groups,
                                    uint32_t splits) {
    const ghal_op *op = launch->op;
    if (ghal_cuts_loops_short(op))
        splits = (uint32_t)ghal_max(splits, ghal_divide_up(most_visible(attention), LONGEST_SPLIT));
    if (splits > SHARED_FLOATS)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                         "on a software device a token attends to at most %u positions; use a "
                         "smaller cache or a window",
                         SHARED_FLOATS * LONGEST_SPLIT);

    const uint32_t *shape = attention->output.shape;
    uint64_t token_size = sizeof(float) * (shape[0] + 2) * splits * shape[1];
    uint32_t batch =
        splits == 1 ? shape[2] : (uint32_t)ghal_divide_up(GHAL_BATCH_SCRATCH, token_size);
    for (uint64_t first = 0; first < shape[2]; first += batch) {
        ghal_attention some = some_tokens(attention, (uint32_t)first, batch);
        ghal_launch each = *launch;
        attention_args args = some.args;
        args.splits = splits;
        ghal_tensor target;
        GHAL_TRY(ghal_attention_target(op, &some, splits, &target));
        ghal_bind_attention(&each, &some, &target, &args);
        GHAL_TRY(ghal_launch_line(&each, kernel, groups / shape[2] * some.output.shape[2] * splits,
                                  &args, sizeof args));
        GHAL_TRY(ghal_merge_attention(op, &some, splits, &target));
    }
    return GPUHAL_OK;
}
