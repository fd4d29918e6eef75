/* Attention in splits of the positions, and the merging of their results. */
#include "ops/dialect.h"

#include "platform/error.h"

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

gpuhal_status ghal_launch_attention(ghal_launch *launch, const ghal_kernel *kernel,
                                    const ghal_attention *attention, uint64_t groups,
                                    uint32_t splits) {
    attention_args args = attention->args;
    args.splits = splits;
    ghal_tensor target;
    GHAL_TRY(ghal_attention_target(launch->op, attention, splits, &target));
    ghal_bind_attention(launch, attention, &target, &args);
    GHAL_TRY(ghal_launch_line(launch, kernel, groups * splits, &args, sizeof args));
    return ghal_merge_attention(launch->op, attention, splits, &target);
}
