#include "ops/dialect.h"

#include "platform/error.h"
#include "platform/numbers.h"

#include <math.h>

enum { POSITIONS_PER_SPLIT = 256, MAX_SPLITS = 64, GROUPS_PER_UNIT = 4 };

static gpuhal_status check_tensors(const ghal_op *op, const gpuhal_attention_desc *desc,
                                   ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    ghal_tensor *queries = &attention->queries;
    GHAL_TRY(
        ghal_tensor_required(op->device, &desc->queries, "queries", GPUHAL_TYPE_F32, 3, queries));
    GHAL_TRY(ghal_tensor_required(op->device, &desc->output, "output", GPUHAL_TYPE_F32, 3,
                                  &attention->output));
    GHAL_TRY(ghal_tensor_optional(op->device, &desc->lengths, "lengths", GPUHAL_TYPE_I32, 1,
                                  &attention->lengths));
    GHAL_TRY(ghal_check_cache(op, &desc->cache, queries->shape[2], &attention->cache));
    const uint32_t *shape = cache->keys.shape;
    if (shape[0] > GPUHAL_MAX_HEAD_SIZE)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "the head size is %u; the most is %d", shape[0],
                         GPUHAL_MAX_HEAD_SIZE);
    GHAL_TRY(ghal_tensor_check_shape(queries, shape[0], queries->shape[1], queries->shape[2]));
    GHAL_REQUIRE(queries->shape[1] % shape[1] == 0,
                 "queries has %u heads, which is not a multiple of the cache's %u",
                 queries->shape[1], shape[1]);
    GHAL_TRY(ghal_tensor_check_like(&attention->output, queries));
    GHAL_TRY(ghal_tensor_check_shape(&attention->lengths, shape[3], 1, 1));
    return GHAL_CHECK_OUTPUT(&attention->output, 0, queries, &cache->keys, &cache->values,
                             &cache->positions, &cache->sequences, &attention->lengths);
}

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

gpuhal_status ghal_merge_attention(const ghal_op *op, const ghal_attention *attention,
                                   uint32_t splits, const ghal_tensor *parts) {
    if (splits == 1)
        return GPUHAL_OK;
    const uint32_t *shape = attention->output.shape;
    ghal_launch launch = {.op = op};
    attention_merge_args args = {.head_size = shape[0], .heads = shape[1], .splits = splits};
    ghal_bind(&launch, parts, GPUHAL_ACCESS_READ);
    GHAL_BIND(&launch, args, output, &attention->output, GPUHAL_ACCESS_WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, attention_merge, (uint64_t)shape[1] * shape[2], args);
}

static gpuhal_status run_portable(const ghal_op *op, const ghal_attention *attention) {
    attention_args args = attention->args;
    uint64_t rows = (uint64_t)args.heads * attention->queries.shape[2];
    /* A device that does not say how wide it is counts as a middling GPU. */
    uint64_t units = op->info->compute_units ? op->info->compute_units : 64;
    uint64_t splits = ghal_min(ghal_divide_up(attention->cache.keys.shape[2], POSITIONS_PER_SPLIT),
                               ghal_divide_up(units * GROUPS_PER_UNIT, rows));
    args.splits = (uint32_t)ghal_min(splits, MAX_SPLITS);

    ghal_tensor target;
    GHAL_TRY(ghal_attention_target(op, attention, args.splits, &target));
    ghal_launch launch = {.op = op};
    ghal_bind_attention(&launch, attention, &target, &args);
    GHAL_TRY(GHAL_LAUNCH_PORTABLE(&launch, attention, rows * args.splits, args));
    return ghal_merge_attention(op, attention, args.splits, &target);
}

gpuhal_status ghal_op_attention(const ghal_op *op, const gpuhal_attention_desc *desc) {
    GHAL_REQUIRE(!(desc->flags & ~(uint32_t)GPUHAL_ATTENTION_NON_CAUSAL), "unknown flags in 0x%x",
                 desc->flags);
    GHAL_REQUIRE(isfinite(desc->scale), "scale is not finite");
    GHAL_REQUIRE(desc->soft_cap >= 0 && isfinite(desc->soft_cap),
                 "soft_cap is negative or not finite");
    ghal_attention attention;
    GHAL_TRY(check_tensors(op, desc, &attention));
    if (!attention.output.span)
        return GPUHAL_OK;
    const uint32_t *shape = attention.cache.keys.shape;
    attention.args = (attention_args){
        .options = (desc->flags & GPUHAL_ATTENTION_NON_CAUSAL ? WITH_FUTURE : 0) |
                   (attention.cache.sequences.buffer ? WITH_SEQUENCES : 0) |
                   (attention.lengths.buffer ? WITH_LENGTHS : 0),
        .head_size = shape[0],
        .heads = attention.queries.shape[1],
        .heads_per_kv = attention.queries.shape[1] / shape[1],
        .window = desc->window && desc->window < shape[2] ? desc->window : shape[2],
        .scale = desc->scale != 0 ? desc->scale : 1 / sqrtf((float)shape[0]),
        .soft_cap = desc->soft_cap};
    GHAL_TRY_TUNED(op, attention, &attention);
    return run_portable(op, &attention);
}
