/* Flash attention. ggml's operands are [head size, tokens or cells, heads, streams]. */
#include "ops.h"

#include <math.h>
#include <stdlib.h>

enum { QUERIES, KEYS, VALUES, MASK, SINKS };
enum { SCALE, ALIBI, SOFT_CAP, PRECISION };
enum { MOST_CELLS = 1 << 21, MOST_ALIBI = 1024 }; /* what every device takes */

/* Whether each stream's rows follow the last's, so that they are one list of tokens. */
static bool streams_join(const tensor *t, int64_t tokens, int64_t streams) {
    return streams == 1 || (t->ne[3] == streams && t->ne[1] == tokens &&
                            (tokens == 1 || t->nb[3] == t->nb[1] * tokens));
}

/* Whether some tuned kernel for these queries reads only F16. */
static bool prefers_f16(const gpuhal_device_info *device, const tensor *queries) {
    enum { FEWEST_IN_A_PROMPT = 48 };
    return device->dialect == GPUHAL_DIALECT_VULKAN || device->dialect == GPUHAL_DIALECT_WEBGPU ||
           (device->dialect == GPUHAL_DIALECT_CUDA && queries->ne[1] >= FEWEST_IN_A_PROMPT &&
            queries->ne[0] <= GPUHAL_MAX_HEAD_SIZE);
}

/* The rest go through a copy in F16. */
static bool is_read_directly(const gpuhal_device_info *device, const tensor *cache,
                             const tensor *queries) {
    return is_float(cache) || (!prefers_f16(device, queries) && host.nbytes(cache) < UINT32_MAX &&
                               (cache->type == GGML_TYPE_Q8_0 || cache->type == GGML_TYPE_Q4_0));
}

static bool takes_cache(const gpuhal_device_info *device, const tensor *cache, int64_t most_size,
                        const tensor *queries) {
    return type_of(cache)->has_decoder && has_rows(cache) && cache->ne[0] <= most_size &&
           cache->ne[1] <= MOST_CELLS && cache->ne[3] == queries->ne[3] &&
           (is_read_directly(device, cache, queries) || copy_fits(device, cache, 2));
}

static bool takes(const gpuhal_device_info *device, const tensor *node) {
    const tensor *queries = node->src[QUERIES];
    const tensor *keys = node->src[KEYS];
    const tensor *values = node->src[VALUES];
    const tensor *mask = node->src[MASK];
    const int64_t *n = queries->ne;
    const float scale = float_parameter(node, SCALE);
    const float cap = float_parameter(node, SOFT_CAP);
    const float alibi = float_parameter(node, ALIBI);
    return is_f32_rows(queries) && is_packed_f32(node) &&
           takes_cache(device, keys, GPUHAL_MAX_KEY_SIZE, queries) &&
           takes_cache(device, values, GPUHAL_MAX_VALUE_SIZE, queries) &&
           keys->ne[1] == values->ne[1] && keys->ne[2] == values->ne[2] &&
           (!mask || (mask->type == GGML_TYPE_F16 && has_rows(mask) && mask->ne[2] == 1 &&
                      mask->ne[0] == keys->ne[1] && streams_join(mask, n[1], n[3]))) &&
           (!node->src[SINKS] || is_f32_rows(node->src[SINKS])) && scale != 0 && isfinite(scale) &&
           cap >= 0 && isfinite(cap) && alibi >= 0 && alibi <= MOST_ALIBI;
}

static gpuhal_view heads_before_tokens(const lowering *l, const tensor *t) {
    return permuted(view_of(l, t), (int[]){0, 2, 1, 3});
}

static gpuhal_status cache_view(lowering *l, const tensor *node, int operand, gpuhal_view *view) {
    const tensor *cache = node->src[operand];
    *view = heads_before_tokens(l, cache);
    return is_read_directly(gpuhal_device_get_info(gpuhal_queue_device(l->queue)), cache,
                            node->src[QUERIES])
               ? GPUHAL_OK
               : repack(l, GPUHAL_TYPE_F16, view);
}

static gpuhal_status number_streams(lowering *l, uint64_t tokens, uint64_t streams,
                                    gpuhal_view *sequences) {
    int32_t *numbers = malloc(tokens * streams * sizeof *numbers);
    if (!numbers)
        return OUT_OF_HOST_MEMORY;
    for (uint64_t i = 0; i < tokens * streams; i++)
        numbers[i] = (int32_t)(i / tokens);
    const gpuhal_status status =
        constant_view(l, GPUHAL_TYPE_I32, numbers, tokens * streams, sequences);
    free(numbers);
    return status;
}

static gpuhal_status lower(lowering *l, const tensor *node, gpuhal_view output) {
    gpuhal_attention_desc desc = {.struct_size = sizeof desc,
                                  .flags = node->src[MASK] ? 0 : GPUHAL_ATTENTION_NON_CAUSAL,
                                  .scale = float_parameter(node, SCALE),
                                  .soft_cap = float_parameter(node, SOFT_CAP),
                                  .sinks = view_of(l, node->src[SINKS]),
                                  .alibi = node->src[MASK] ? float_parameter(node, ALIBI) : 0,
                                  .queries = heads_before_tokens(l, node->src[QUERIES])};
    TRY(cache_view(l, node, KEYS, &desc.cache.keys));
    TRY(cache_view(l, node, VALUES, &desc.cache.values));
    const uint64_t tokens = output.shape[2];
    const uint64_t streams = output.shape[3];
    const uint64_t shape[] = {output.shape[0], output.shape[1], tokens * streams, 1};
    desc.output = packed_view(output, shape);
    if (streams > 1) {
        TRY(number_streams(l, tokens, streams, &desc.cache.sequences));
        if (!is_packed(&desc.queries))
            TRY(repack(l, GPUHAL_TYPE_F32, &desc.queries));
        desc.queries =
            packed_view(desc.queries, (uint64_t[]){desc.queries.shape[0], shape[1], shape[2], 1});
    }
    const tensor *mask = node->src[MASK];
    if (mask) {
        const gpuhal_view whole = view_of(l, mask);
        desc.mask =
            gpuhal_view_2d(whole.buffer, whole.offset, whole.type, whole.shape[0], shape[2]);
        desc.mask.strides[1] = whole.strides[tokens > 1 ? 1 : 3];
        TRY(summary_of(l, mask, &desc.mask, &desc.mask_summary));
    }
    return gpuhal_op_attention(l->recorder, &desc);
}

const op op_attention = {takes, lower, 5, 0, 5, PRECISION + 1};
