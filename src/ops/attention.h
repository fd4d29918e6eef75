/* A checked attention, and the steps that its kernels' launchers share. */
#ifndef GHAL_ATTENTION_H
#define GHAL_ATTENTION_H

#include "ops/kv_cache.h"
#include "ops/rules.h"

typedef struct ghal_attention {
    ghal_cache cache;
    ghal_tensor queries;
    ghal_tensor output;
    ghal_tensor bounds; /* the lengths, or the mask's summary */
    ghal_tensor mask;
    ghal_tensor sinks;
    ghal_tensor log_sums;
    attention_args args; /* but for `splits`, and the fields that binding sets */
} ghal_attention;

/* The most positions that a token can see. */
static inline uint64_t ghal_most_visible(const ghal_attention *attention) {
    uint64_t sides = attention->args.options & WITH_FUTURE ? 2 : 1;
    return ghal_min(sides * attention->args.window, attention->cache.capacity);
}

/* What the simpler tuned kernels take. */
static inline bool ghal_attention_is_plain(const ghal_attention *attention) {
    const attention_args *args = &attention->args;
    return !args->paging && args->head_size == attention->output.shape[0] &&
           args->head_size <= GPUHAL_MAX_HEAD_SIZE && args->alibi == 0 &&
           ghal_is_f16(attention->cache.keys.type) && ghal_is_f16(attention->cache.values.type);
}

/* For a kernel that leaves sinks and the log-sum-exp to the merge. */
static inline uint32_t ghal_fewest_splits(const ghal_attention *attention) {
    return attention->sinks.buffer || attention->log_sums.buffer ? 2 : 1;
}

static inline bool ghal_heads_load_wide(const ghal_attention *attention) {
    return ghal_attention_is_plain(attention) &&
           attention->args.head_size % (GHAL_WIDE_LOAD / sizeof(uint16_t)) == 0 &&
           ghal_tensor_aligned(&attention->queries, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&attention->cache.keys, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&attention->cache.values, GHAL_WIDE_LOAD);
}

/* Runs `groups` workgroups for each split, of a kernel with the portable attention's signature,
 * and merges the splits. Each token has an equal share of `groups`. It makes more splits where a
 * workgroup could not get through one. */
gpuhal_status ghal_launch_attention(const ghal_op *op, const ghal_kernel *kernel, uint32_t variant,
                                    const ghal_attention *attention, uint64_t groups,
                                    uint32_t splits);

/* By the tiled kernel where queries share enough of the cache, and else a head at a time. */
gpuhal_status ghal_portable_attention(const ghal_op *op, const ghal_attention *attention);

/* ghal_launch_attention's steps, for a dialect whose grids are its own. */

/* Fills in a launch that has only its op. `target` gets where the kernel writes: the op's output,
 * or with several splits the scratch memory that the merge reads. */
gpuhal_status ghal_bind_attention(attention_launch *launch, const ghal_attention *attention,
                                  uint32_t splits, ghal_tensor *target);
gpuhal_status ghal_portable_merge(const ghal_op *op, const ghal_tensor *parts, uint32_t splits,
                                  const ghal_attention *attention);

#endif
