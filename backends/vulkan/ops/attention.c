#include "backends/vulkan/ops/rules.h"

#include "ops/attention.h"
#include "platform/error.h"
#include "platform/identity.h"
#include "platform/numbers.h"

#include <string.h>

extern const ghal_blob ghal_spirv_tuned_attention, ghal_spirv_tuned_attention_sinks;

GHAL_DECLARE_SIGNATURE(attention_sinks, 0)

/* Up to this capacity one workgroup is quicker than splits, a barrier and a kernel to merge them.
 */
enum { UNSPLIT_CAPACITY = 512, POSITIONS_PER_SPLIT = 128, MAX_SPLITS = 64 };
enum { GROUPS_PER_UNIT = 2, MANY_GROUPS_PER_UNIT = 4, THREADS_WHEN_MANY = 128 };
enum { FEWEST_FOR_PORTABLE_TILES = 64 }; /* tokens */

static const ghal_kernel sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(attention);
static const ghal_kernel sink_sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(attention_sinks);

static uint32_t head_chunks(const ghal_attention *attention) {
    return (uint32_t)ghal_max(attention->args.head_size, attention->output.shape[0]) / 8;
}

static uint32_t cluster_size(const ghal_op *op, const ghal_attention *attention) {
    uint32_t lanes = 4;
    while (lanes < op->info->subgroup_size && lanes < head_chunks(attention))
        lanes *= 2;
    return lanes;
}

static uint32_t chunks_per_lane(const ghal_op *op, const ghal_attention *attention) {
    return (uint32_t)ghal_divide_up(head_chunks(attention), cluster_size(op, attention));
}

static bool is_prompt(const ghal_attention *attention) {
    return ghal_vulkan_tokens_a_sequence(attention) >= FEWEST_FOR_PORTABLE_TILES;
}

/* More loads at once suit a long cache or a prompt, and less code a step over a short one. */
static uint32_t depth_of(const ghal_op *op, const ghal_attention *attention) {
    if (chunks_per_lane(op, attention) > 1)
        return 1;
    return attention->cache.capacity > UNSPLIT_CAPACITY || is_prompt(attention) ? 4 : 2;
}

static const ghal_kernel *kernel_for(const ghal_op *op, const ghal_attention *attention) {
    bool many = ghal_tensor_rows(&attention->queries) >
                (uint64_t)ghal_vulkan_units(op->info) * MANY_GROUPS_PER_UNIT;
    uint64_t threads = ghal_min(many ? THREADS_WHEN_MANY : ATTENTION_MOST_CHUNKS,
                                ATTENTION_MOST_CHUNKS / chunks_per_lane(op, attention));
    return ghal_vulkan_fit(op->info, sizes, (uint32_t)threads);
}

static bool loads_in_chunks(const ghal_tensor *cache) {
    return cache->shape[0] % 8 == 0 &&
           (cache->type->block_weights > 1 || ghal_tensor_aligned(cache, GHAL_WIDE_LOAD));
}

/* NVIDIA's GPUs read a short cache again for each head sooner than the portable tiles stage it. */
static bool takes(const ghal_op *op, const ghal_attention *attention) {
    const bool beats_tiles =
        op->info->vendor_id == GHAL_VENDOR_NVIDIA && attention->cache.capacity <= UNSPLIT_CAPACITY;
    return (!is_prompt(attention) || beats_tiles) &&
           ghal_tensor_aligned(&attention->queries, GHAL_WIDE_LOAD) &&
           loads_in_chunks(&attention->cache.keys) && loads_in_chunks(&attention->cache.values) &&
           op->info->max_shared_size >= ATTENTION_SHARED_SIZE && kernel_for(op, attention);
}

static gpuhal_status run_with_sinks(const ghal_op *op, const ghal_attention *attention,
                                    uint32_t variant) {
    attention_launch common = {op};
    ghal_tensor target;
    GHAL_TRY(ghal_bind_attention(&common, attention, 1, &target));
    attention_sinks_launch launch = {op, .variant = variant};
    memcpy(&launch.buffers, &common.buffers, sizeof common.buffers);
    memcpy(&launch.args, &common.args, sizeof common.args);
    launch.args.SINKS_AT =
        ghal_bind(op, &launch.buffers.sinks, &attention->sinks, GPUHAL_ACCESS_READ);
    return GHAL_LAUNCH_LINE(&launch, &sink_sizes[kernel_for(op, attention) - sizes],
                            ghal_tensor_rows(&attention->queries));
}

static gpuhal_status run(const ghal_op *op, const ghal_attention *attention) {
    uint64_t rows = (uint64_t)attention->args.heads * attention->queries.shape[2];
    uint64_t units = ghal_vulkan_units(op->info);
    uint32_t capacity = attention->cache.capacity;
    uint64_t splits = ghal_min(ghal_max(units * GROUPS_PER_UNIT / rows, 1),
                               ghal_min(capacity / POSITIONS_PER_SPLIT, MAX_SPLITS));
    uint32_t variant = ATTENTION_VARIANT(cluster_size(op, attention),
                                         chunks_per_lane(op, attention), depth_of(op, attention)) |
                       (attention->args.soft_cap != 0 ? ATTENTION_CAPPED : 0) |
                       (attention->mask.buffer ? ATTENTION_MASKED : 0) |
                       (attention->cache.paging ? ATTENTION_PAGED : 0) |
                       (attention->args.alibi != 0 ? ATTENTION_SLOPED : 0) |
                       (uint32_t)attention->cache.keys.type->type << ATTENTION_KEY_SHIFT |
                       (uint32_t)attention->cache.values.type->type << ATTENTION_VALUE_SHIFT;
    if (attention->sinks.buffer && !attention->log_sums.buffer && capacity <= UNSPLIT_CAPACITY &&
        op->info->max_bindings >= GHAL_BINDING_COUNT(attention_sinks))
        return run_with_sinks(op, attention, variant);
    return ghal_launch_attention(op, kernel_for(op, attention), variant, attention, rows,
                                 capacity > UNSPLIT_CAPACITY ? (uint32_t)splits : 1);
}

GHAL_DEFINE_RULE(vulkan_attention, attention, takes, run)
