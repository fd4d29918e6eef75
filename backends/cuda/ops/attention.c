#include "backends/cuda/ops/rules.h"

#include "platform/error.h"

extern const ghal_blob ghal_cuda_attention_code;

/* Up to this capacity one thread block is quicker than splits and a second kernel to merge them. */
enum { UNSPLIT_CAPACITY = 256, POSITIONS_PER_SPLIT = 64, BLOCKS_PER_UNIT = 2 };
enum { MOST_STATIC_SHARED = 20 << 10 };

static const ghal_kernel kernels[] = {
    {"attention_64", NULL, &ghal_cuda_attention_code, ATTENTION_WARPS * 32},
    {"attention_128", NULL, &ghal_cuda_attention_code, ATTENTION_WARPS * 32},
    {"attention_256", NULL, &ghal_cuda_attention_code, ATTENTION_WARPS * 32},
};

static const ghal_kernel merge_kernel = {"attention_merge", NULL, &ghal_cuda_attention_code,
                                         MERGE_WARPS * 32};

static gpuhal_status merge(const ghal_op *op, const ghal_tensor *output, uint32_t splits,
                           const ghal_tensor *parts) {
    const uint32_t *shape = output->shape;
    ghal_launch launch = {.op = op};
    attention_merge_args args = ghal_bind_merge(&launch, parts, splits, output);
    return ghal_launch_grid(&launch, &merge_kernel, shape[1] * shape[2],
                            (uint32_t)ghal_divide_up(shape[0], MERGE_RUN), 1, &args, sizeof args);
}

gpuhal_status ghal_cuda_attention(const ghal_op *op, const ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    attention_args args = attention->args;
    uint32_t kv_heads = cache->keys.shape[1];
    uint32_t capacity = cache->keys.shape[2];
    args.groups = args.heads_per_kv * attention->queries.shape[2];
    uint32_t tiles = (uint32_t)ghal_divide_up(args.groups, ATTENTION_ROWS);
    uint32_t size_class = (args.head_size > 64) + (args.head_size > 128);
    /* Each warp's sums for each row, with a gap between rows that spreads them over the banks. */
    uint32_t sums_size = (uint32_t)ghal_min(args.groups, ATTENTION_ROWS) *
                         ((ATTENTION_WARPS * 64 << size_class) + 4) * sizeof(float);
    if (!ghal_heads_load_wide(attention) ||
        sums_size + MOST_STATIC_SHARED > op->info->max_shared_size || kv_heads > MAX_GRID ||
        tiles > UINT32_MAX / kernels->threads)
        return GHAL_DECLINED;

    uint64_t splits =
        ghal_min((uint64_t)op->info->compute_units * BLOCKS_PER_UNIT / ((uint64_t)tiles * kv_heads),
                 ghal_min(capacity / POSITIONS_PER_SPLIT, ATTENTION_MAX_SPLITS));
    args.splits = capacity > UNSPLIT_CAPACITY && splits ? (uint32_t)splits : 1;
    ghal_tensor target;
    GHAL_TRY(ghal_attention_target(op, attention, args.splits, &target));
    ghal_launch launch = {.op = op, .shared_size = sums_size};
    ghal_bind_attention(&launch, attention, &target, &args);
    GHAL_TRY(ghal_launch_grid(&launch, &kernels[size_class], tiles, kv_heads, args.splits, &args,
                              sizeof args));
    return args.splits == 1 ? GPUHAL_OK : merge(op, &attention->output, args.splits, &target);
}
