#include "backends/vulkan/ops/rules.h"

#include "platform/numbers.h"

extern const ghal_blob ghal_spirv_tuned_attention;

/* Up to this capacity one workgroup is quicker than splits, a barrier and a kernel to merge them.
 */
enum { UNSPLIT_CAPACITY = 512, POSITIONS_PER_SPLIT = 128, MAX_SPLITS = 64 };
enum { GROUPS_PER_UNIT = 2, MANY_GROUPS_PER_UNIT = 4, THREADS_WHEN_MANY = 128 };

static const ghal_kernel sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(attention);

gpuhal_status ghal_vulkan_attention(const ghal_op *op, const ghal_attention *attention) {
    if (!ghal_heads_load_wide(attention) || op->info->max_shared_size < ATTENTION_SHARED_SIZE)
        return GHAL_DECLINED;

    uint32_t head_size = attention->args.head_size;
    uint32_t crew = 4;
    while (crew < op->info->subgroup_size && crew * 8 < head_size)
        crew *= 2;
    uint32_t chunks = (uint32_t)ghal_divide_up(head_size / 8, crew);
    uint64_t rows = (uint64_t)attention->args.heads * attention->queries.shape[2];
    uint64_t units = ghal_vulkan_units(op->info);
    uint64_t threads =
        rows > units * MANY_GROUPS_PER_UNIT ? THREADS_WHEN_MANY : ATTENTION_MOST_CHUNKS;
    const ghal_kernel *kernel = ghal_vulkan_fit(
        op->info, sizes, (uint32_t)ghal_min(threads, ATTENTION_MOST_CHUNKS / chunks));
    if (!kernel)
        return GHAL_DECLINED;

    uint32_t capacity = attention->cache.keys.shape[2];
    uint64_t splits = ghal_min(ghal_max(units * GROUPS_PER_UNIT / rows, 1),
                               ghal_min(capacity / POSITIONS_PER_SPLIT, MAX_SPLITS));
    ghal_launch launch = {.op = op, .variant = ATTENTION_VARIANT(crew, chunks)};
    return ghal_launch_attention(&launch, kernel, attention, rows,
                                 capacity > UNSPLIT_CAPACITY ? (uint32_t)splits : 1);
}
