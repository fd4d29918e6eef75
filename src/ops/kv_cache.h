/* A KV cache, as the store and attention take it. */
#ifndef GHAL_KV_CACHE_H
#define GHAL_KV_CACHE_H

#include <gpuhal/ops.h>

#include "ops/launch.h"

/* Past it, a position is no longer exact as a float. */
enum { GHAL_MAX_CAPACITY = 1 << 24 };

typedef struct ghal_cache {
    ghal_tensor keys;
    ghal_tensor values;
    ghal_tensor positions;
    ghal_tensor sequences;
    ghal_tensor pages;
    uint32_t capacity;
    uint32_t sequence_count;
    uint32_t paging; /* as PAGING has it */
} ghal_cache;

bool ghal_is_cacheable(const gpuhal_type_info *type);
gpuhal_status ghal_check_cached(const ghal_op *op, const gpuhal_view *view, const char *name,
                                ghal_tensor *tensor);

/* It leaves the op to require `values` and `positions`. */
gpuhal_status ghal_check_cache(const ghal_op *op, const gpuhal_kv_cache *given,
                               const gpuhal_view *pages, uint32_t tokens, ghal_cache *cache);

/* The same memory in the units of kernels/ops/cached_rows.h, only to be bound. */
static inline ghal_tensor ghal_in_cached_units(const ghal_tensor *tensor) {
    ghal_tensor words = *tensor;
    if (tensor->type->block_weights > 1) {
        words.type = gpuhal_type_get_info(GPUHAL_TYPE_F16);
        for (int axis = 1; axis < GPUHAL_MAX_RANK; axis++)
            words.strides[axis] *= tensor->type->block_bytes / 2;
    }
    return words;
}

static inline uint32_t ghal_cache_type_options(const ghal_cache *cache) {
    const uint32_t keys = cache->keys.type->type, values = cache->values.type->type;
    return keys << KEY_TYPE_SHIFT | values << VALUE_TYPE_SHIFT;
}

#define GHAL_BIND_CACHED(launch, name, tensor, access)            \
    do {                                                          \
        const ghal_tensor counted = ghal_in_cached_units(tensor); \
        GHAL_BIND_4D(launch, name, &counted, access);             \
    } while (0)

/* Each binds part of a cache, and sets the fields that TOKEN_PLACES, or KV_CACHE, declares. */
#define GHAL_BIND_PLACES(launch, cache)                                           \
    (GHAL_BIND(launch, positions, &(cache)->positions, READ),                     \
     GHAL_BIND(launch, sequences, &(cache)->sequences, READ),                     \
     (launch)->args.capacity = (cache)->capacity,                                 \
     (launch)->args.sequence_count = (cache)->sequence_count,                     \
     (launch)->args.options |= ((cache)->sequences.buffer ? WITH_SEQUENCES : 0) | \
                               ((cache)->positions.buffer ? 0 : WITHOUT_POSITIONS))
#define GHAL_BIND_CACHE(launch, cache, access)                           \
    do {                                                                 \
        GHAL_BIND_CACHED(launch, key_cache, &(cache)->keys, access);     \
        GHAL_BIND_CACHED(launch, value_cache, &(cache)->values, access); \
        GHAL_BIND_PLACES(launch, cache);                                 \
        (launch)->args.options |= ghal_cache_type_options(cache);        \
    } while (0)

#endif
