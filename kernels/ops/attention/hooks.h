/* What decides an attention's weights: its mask, its biases and caps, and its softmax's total.
 * Every attention kernel, tuned or portable, takes them from here. `head` is the query's. */
#ifndef GPUHAL_OPS_ATTENTION_HOOKS_H
#define GPUHAL_OPS_ATTENTION_HOOKS_H

#include "kernels/ops/kv_cache.h"

/* After LOCATE_TOKEN: declares the positions that the token attends to, from `start` up to `end`.
 */
#define VISIBLE_POSITIONS(start, end)                                                            \
    u32 end = HAS(WITH_FUTURE) ? min_u32(args.capacity, position + args.window) : position + 1u; \
    if (HAS(WITH_LENGTHS) && !idle) {                                                            \
        u32 filled = read_u32(lengths, args.lengths_at + sequence);                              \
        (end) = filled > 0x7fffffffu ? 0u : min_u32(end, filled);                                \
    }                                                                                            \
    (end) = idle ? 0u : (end);                                                                   \
    u32 start = min_u32(position + 1u - min_u32(position + 1u, args.window), end)

/* A kernel may open the function below in its own way. */
#ifndef SCORE_FUNCTION
#define SCORE_FUNCTION FORMAT_FUNCTION
#endif

SCORE_FUNCTION float cap_score(float score, float soft_cap) {
    return soft_cap == 0.0f ? score : soft_cap * float_tanh(score / soft_cap);
}

/* What the softmax takes for the scaled `score` of a token's head and a position of the cache. A
 * kernel may skip it unless ADJUSTS_SCORES, and may give it positions that it then discards. */
#define ADJUSTED_SCORE(score, head, token, position) cap_score(score, args.soft_cap)
#define ADJUSTS_SCORES (args.soft_cap != 0.0f)

/* What a head's weighted values are divided by, once all splits' weights, each
 * e^(score - largest), have come to `total`. */
#define SOFTMAX_DIVISOR(total, largest, head) (total)

#endif
