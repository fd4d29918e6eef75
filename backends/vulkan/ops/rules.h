/* What the rules of Vulkan's tuned kernels share. */
#ifndef GHAL_VULKAN_RULES_H
#define GHAL_VULKAN_RULES_H

#include "ops/attention.h"

#include "backends/vulkan/ops/interface.h"
#include "backends/vulkan/ops/tiling.h"
#include "codec/unpackers.h"

/* One module at each workgroup size, from the largest. */
enum { VULKAN_SIZES = 5 };
#define VULKAN_SIZED(name, threads) \
    { "vulkan_" #name, NULL, &ghal_spirv_tuned_##name, threads }
#define VULKAN_EVERY_SIZE(name)                                                     \
    {                                                                               \
        VULKAN_SIZED(name, 1024), VULKAN_SIZED(name, 512), VULKAN_SIZED(name, 256), \
            VULKAN_SIZED(name, 128), VULKAN_SIZED(name, 64)                         \
    }

/* A module on cooperative matrices, which is absent if the build's glslc lacks them. */
#ifdef GHAL_WITH_VULKAN_MATRICES
#define VULKAN_MATRIX_SIZES(name) VULKAN_EVERY_SIZE(name)
#else
#define VULKAN_MATRIX_SIZES(name) \
    {                             \
        { NULL }                  \
    }
#endif

/* The largest of at most `threads` that the device can run as whole subgroups, or NULL. */
const ghal_kernel *ghal_vulkan_fit(const gpuhal_device_info *info,
                                   const ghal_kernel sizes[VULKAN_SIZES], uint32_t threads);

/* The smallest that has a thread for each of `items`, or else the largest that fits. */
const ghal_kernel *ghal_vulkan_cover(const gpuhal_device_info *info,
                                     const ghal_kernel sizes[VULKAN_SIZES], uint32_t items);

/* Of a tensor's scalars: a multiple of four if its floats can be loaded a quad at a time. */
#define VULKAN_STRAY(args, name) ((args).name##_at | (args).name##_s3)
#define VULKAN_STRAY_4D(args, name) (VULKAN_STRAY(args, name) | (args).name##_s1 | (args).name##_s2)

/* Whether a weight is one binding, which can be loaded a quad at a time. */
static inline bool ghal_vulkan_can_bind(const ghal_op *op, const gpuhal_weight_info *weight) {
    return ghal_weight_loads_wide(weight) &&
           ghal_wide_span(weight) + op->info->binding_alignment <= op->info->max_binding_size;
}

/* Binds such a weight, or none. Returns the byte of the binding at which it starts. */
static inline uint32_t ghal_vulkan_bind_weight(const ghal_op *op, gpuhal_binding *binding,
                                               const gpuhal_weight_info *weight) {
    if (!weight)
        return ghal_bind_bytes(op, binding, NULL, 0, 0, GPUHAL_ACCESS_READ);
    return ghal_bind_bytes(op, binding, weight->segments->buffer, weight->segments->offset,
                           ghal_wide_span(weight), GPUHAL_ACCESS_READ);
}

/* Whether the device has matrices, and the build has kernels for them. */
bool ghal_vulkan_has_matrices(const gpuhal_device_info *info);

/* What decides whether attention is better done in tiles of rows. A tile walks each sequence that
 * its tokens are in, so conversations that decode together gain nothing. */
static inline uint64_t ghal_vulkan_tokens_a_sequence(const ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    return attention->queries.shape[2] / (cache->sequences.buffer ? cache->sequence_count : 1);
}

/* A power of two, in one of the fields that tiling.h lists. */
#define VULKAN_FIELD(name, value)                                        \
    ((uint32_t)__builtin_ctz((value) / FIELD_##name(VULKAN_FIELD_LEAST)) \
     << FIELD_##name(VULKAN_FIELD_AT))
#define VULKAN_FIELD_AT(at, bits, least) (at)
#define VULKAN_FIELD_LEAST(at, bits, least) (least)

/* The fields that describe the device and the workgroup. */
uint32_t ghal_vulkan_device_fields(const gpuhal_device_info *info, uint32_t threads);

/* The device's compute units, or a guess where it does not say. */
uint32_t ghal_vulkan_units(const gpuhal_device_info *info);

#endif
