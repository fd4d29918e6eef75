/* Checks an attention's descriptor and routes it. */
#include "ops/attention.h"

#include "platform/error.h"
#include "platform/numbers.h"

#include <math.h>

enum { MOST_ALIBI = 1024 };

static gpuhal_status check_lengths(const ghal_op *op, const gpuhal_attention_desc *desc,
                                   ghal_attention *attention) {
    GHAL_REQUIRE(!desc->mask_summary.buffer, "mask_summary is given without a mask");
    GHAL_REQUIRE(desc->cache.positions.buffer || (desc->flags & GPUHAL_ATTENTION_NON_CAUSAL &&
                                                  !desc->window && desc->alibi == 0),
                 "cache.positions has no buffer");
    GHAL_TRY(ghal_tensor_optional(op->device, &desc->lengths, "lengths", GPUHAL_TYPE_I32, 1,
                                  &attention->bounds));
    return ghal_tensor_check_shape(&attention->bounds, attention->cache.sequence_count, 1, 1);
}

static gpuhal_status check_mask(const ghal_op *op, const gpuhal_attention_desc *desc,
                                ghal_attention *attention) {
    GHAL_REQUIRE(!desc->cache.positions.buffer && !desc->lengths.buffer && !desc->window &&
                     !desc->flags && !desc->pages.buffer,
                 "a mask goes with no positions, lengths, window, flags or pages");
    GHAL_TRY(ghal_tensor_required(op->device, &desc->mask, "mask", GPUHAL_TYPE_F16, 2,
                                  &attention->mask));
    GHAL_TRY(ghal_tensor_required(op->device, &desc->mask_summary, "mask_summary", GPUHAL_TYPE_I32,
                                  2, &attention->bounds));
    const uint32_t capacity = attention->cache.capacity;
    const uint32_t tokens = attention->queries.shape[2];
    GHAL_TRY(ghal_tensor_check_shape(&attention->mask, capacity, tokens, 1));
    return ghal_tensor_check_shape(&attention->bounds, GPUHAL_MASK_SUMMARY_LENGTH(capacity), tokens,
                                   1);
}

static gpuhal_status check_tensors(const ghal_op *op, const gpuhal_attention_desc *desc,
                                   ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    ghal_tensor *queries = &attention->queries;
    GHAL_TRY(
        ghal_tensor_required(op->device, &desc->queries, "queries", GPUHAL_TYPE_F32, 3, queries));
    GHAL_TRY(ghal_tensor_required(op->device, &desc->output, "output", GPUHAL_TYPE_F32, 3,
                                  &attention->output));
    GHAL_REQUIRE(desc->cache.values.buffer, "cache.values has no buffer");
    GHAL_TRY(
        ghal_check_cache(op, &desc->cache, &desc->pages, queries->shape[2], &attention->cache));
    const uint32_t *shape = cache->keys.shape;
    const uint32_t value_size = cache->values.shape[0];
    if (shape[0] > GPUHAL_MAX_KEY_SIZE || value_size > GPUHAL_MAX_VALUE_SIZE)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                         "the keys' head size is %u and the values' %u; the most are %d and %d",
                         shape[0], value_size, GPUHAL_MAX_KEY_SIZE, GPUHAL_MAX_VALUE_SIZE);
    GHAL_TRY(ghal_tensor_check_shape(queries, shape[0], queries->shape[1], queries->shape[2]));
    GHAL_REQUIRE(queries->shape[1] % shape[1] == 0,
                 "queries has %u heads, which is not a multiple of the cache's %u",
                 queries->shape[1], shape[1]);
    GHAL_TRY(ghal_tensor_check_shape(&attention->output, value_size, queries->shape[1],
                                     queries->shape[2]));
    GHAL_TRY(desc->mask.buffer ? check_mask(op, desc, attention)
                               : check_lengths(op, desc, attention));
    GHAL_TRY(ghal_tensor_optional(op->device, &desc->sinks, "sinks", GPUHAL_TYPE_F32, 1,
                                  &attention->sinks));
    GHAL_TRY(ghal_tensor_optional(op->device, &desc->log_sum_exp, "log_sum_exp", GPUHAL_TYPE_F32, 2,
                                  &attention->log_sums));
    GHAL_TRY(ghal_tensor_check_shape(&attention->sinks, queries->shape[1], 1, 1));
    GHAL_TRY(
        ghal_tensor_check_shape(&attention->log_sums, queries->shape[1], queries->shape[2], 1));
    const ghal_tensor *outputs[] = {&attention->output, &attention->log_sums};
    for (size_t i = 0; i < GHAL_COUNT(outputs); i++)
        GHAL_TRY(GHAL_CHECK_OUTPUT(outputs[i], 0, outputs[0], queries, &cache->keys, &cache->values,
                                   &cache->positions, &cache->sequences, &attention->bounds,
                                   &attention->mask, &attention->sinks, &cache->pages));
    return GPUHAL_OK;
}

static gpuhal_status attend(const ghal_op *op, const ghal_attention *attention) {
    GHAL_TRY_TUNED(op, attention, attention);
    return ghal_portable_attention(op, attention);
}

/* Only a GPU's kernels share tiles, and `sequences` keeps conversations to their own. A software
 * device would cut a long repair short. */
static bool needs_repair(const ghal_op *op, const ghal_attention *attention) {
    return attention->mask.buffer && attention->output.shape[2] > 1 &&
           !attention->cache.sequences.buffer && ghal_has_threads(op) &&
           (!ghal_cuts_loops_short(op) || attention->cache.capacity <= LONGEST_SPLIT / 2);
}

static gpuhal_status repair(const ghal_op *op, const ghal_attention *attention) {
    const attention_args *given = &attention->args;
    const ghal_cache *cache = &attention->cache;
    attention_repair_launch launch = {
        op,
        .args = {.options = given->options | (attention->sinks.buffer ? WITH_REPAIRED_SINKS : 0) |
                            ghal_cache_type_options(cache),
                 .head_size = given->head_size,
                 .heads = given->heads,
                 .heads_per_kv = given->heads_per_kv,
                 .bunch = ghal_cuts_loops_short(op) ? 1 : REPAIRED_HEADS,
                 .capacity = cache->capacity,
                 .SUMMARY_STRIDE = attention->bounds.strides[1],
                 .scale = given->scale,
                 .soft_cap = given->soft_cap,
                 .alibi = given->alibi}};
    GHAL_BIND_TENSOR(&launch, queries, &attention->queries, READ);
    GHAL_BIND_CACHED(&launch, key_cache, &cache->keys, READ);
    GHAL_BIND_CACHED(&launch, value_cache, &cache->values, READ);
    GHAL_BIND(&launch, bounds, &attention->bounds, READ);
    GHAL_BIND_ROWS(&launch, mask, &attention->mask, READ);
    GHAL_BIND(&launch, sinks, &attention->sinks, READ);
    GHAL_BIND_TENSOR(&launch, output, &attention->output, READ_WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, attention_repair,
                                ghal_divide_up(given->heads, launch.args.bunch) *
                                    attention->output.shape[2]);
}

static gpuhal_status run_attention(const ghal_op *op, const gpuhal_attention_desc *desc) {
    GHAL_REQUIRE(!(desc->flags & ~(uint32_t)GPUHAL_ATTENTION_NON_CAUSAL), "unknown flags in 0x%x",
                 desc->flags);
    GHAL_REQUIRE(isfinite(desc->scale), "scale is not finite");
    GHAL_REQUIRE(desc->soft_cap >= 0 && isfinite(desc->soft_cap),
                 "soft_cap is negative or not finite");
    GHAL_REQUIRE(desc->alibi >= 0 && desc->alibi <= MOST_ALIBI, "alibi is not from 0 to %d",
                 MOST_ALIBI);
    ghal_attention attention = {0};
    GHAL_TRY(check_tensors(op, desc, &attention));
    if (!attention.output.span)
        return GPUHAL_OK;
    const uint32_t *shape = attention.cache.keys.shape;
    const uint32_t capacity = attention.cache.capacity;
    attention.args = (attention_args){
        .options = (desc->flags & GPUHAL_ATTENTION_NON_CAUSAL ? WITH_FUTURE : 0) |
                   (desc->lengths.buffer ? WITH_LENGTHS : 0) | (desc->mask.buffer ? WITH_MASK : 0) |
                   attention.cache.values.shape[0],
        .head_size = shape[0],
        .paging = attention.cache.paging,
        .heads = attention.queries.shape[1],
        .heads_per_kv = attention.queries.shape[1] / shape[1],
        .window = desc->window && desc->window < capacity ? desc->window : capacity,
        .scale = desc->scale != 0 ? desc->scale : 1 / sqrtf((float)shape[0]),
        .soft_cap = desc->soft_cap,
        .alibi = (float)desc->alibi};
    ghal_op_set_cost(op, ghal_tensor_rows(&attention.queries) * attention.args.window *
                             (shape[0] + attention.output.shape[0]));
    GHAL_TRY(attend(op, &attention));
    return needs_repair(op, &attention) ? repair(op, &attention) : GPUHAL_OK;
}

GHAL_DEFINE_OP(attention, ghal_is_cacheable, GHAL_USES(attention, READ, cache.keys),
               GHAL_USES(attention, READ, cache.values),
               GHAL_USES(attention, READ, cache.positions),
               GHAL_USES(attention, READ, cache.sequences), GHAL_USES(attention, READ, queries),
               GHAL_USES(attention, WRITE, output), GHAL_USES(attention, READ, lengths),
               GHAL_USES(attention, READ, mask), GHAL_USES(attention, READ, mask_summary),
               GHAL_USES(attention, READ, sinks), GHAL_USES(attention, WRITE, log_sum_exp),
               GHAL_USES(attention, READ, pages))
