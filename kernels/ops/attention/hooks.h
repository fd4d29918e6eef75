/* What decides an attention's weights: its mask, and its biases and caps.
 * CUDA's tuned kernels restate VISIBLE_POSITIONS, SEES_TILE and the cap in attention.cuh. */
#ifndef GPUHAL_OPS_ATTENTION_HOOKS_H
#define GPUHAL_OPS_ATTENTION_HOOKS_H

#include "kernels/ops/kv_cache.h"

#define SUMMARY_WORD(token, i) read_u32(bounds, args.bounds_at + (token)*args.SUMMARY_STRIDE + (i))

/* After LOCATE_TOKEN: declares the positions that the token attends to, from `start` up to `end`,
 * and whether a mask makes them `ragged`, by hiding or biasing some. */
#define VISIBLE_POSITIONS(token, start, end)                                                     \
    u32 end = HAS(WITH_FUTURE) ? min_u32(args.capacity, position + args.window) : position + 1u; \
    u32 start = position + 1u - min_u32(position + 1u, args.window);                             \
    bool ragged = false;                                                                         \
    if (HAS(WITH_MASK)) {                                                                        \
        (start) = SUMMARY_WORD(token, 0u);                                                       \
        (end) = min_u32(SUMMARY_WORD(token, 1u), args.capacity);                                 \
        ragged = SUMMARY_WORD(token, 2u) != 0u;                                                  \
    } else if (HAS(WITH_LENGTHS) && !idle) {                                                     \
        u32 filled = read_u32(bounds, args.bounds_at + sequence);                                \
        (end) = filled > 0x7fffffffu ? 0u : min_u32(end, filled);                                \
    }                                                                                            \
    (end) = idle ? 0u : (end);                                                                   \
    (start) = min_u32(start, end)

/* Whether the mask lets a token see any of the tile that holds a position. */
#define SEES_TILE(token, position)                                       \
    ((SUMMARY_WORD(token, MASK_HEADER + (position) / MASK_TILE / 32u) >> \
          (position) / MASK_TILE % 32u &                                 \
      1u) != 0u)

/* Moves a position on, past the tiles that the mask hides, until `end`. */
#define SKIP_HIDDEN(token, position, end)                               \
    while (ragged && (position) < (end) && !SEES_TILE(token, position)) \
    (position) = (((position) / MASK_TILE + 1u) * MASK_TILE)

/* Less than any score. It is finite, so that a hidden position's difference from it is no NaN. */
#define NO_SCORE (-3e38f)

/* A kernel may open the function below in its own way. */
#ifndef SCORE_FUNCTION
#define SCORE_FUNCTION FORMAT_FUNCTION
#endif

SCORE_FUNCTION float cap_score(float score, float soft_cap) {
    return soft_cap * float_tanh(score / soft_cap);
}

/* A hidden position's key may be anything. */
#define MASKED_SCORE(score, slope, bias) ((bias) < -65504.0f ? (bias) : (score) + (slope) * (bias))
#define MASK_OF(token, position) \
    read_f16(mask, args.mask_at + (token)*args.mask_s1 + min_u32(position, args.capacity - 1u))

/* Makes a token's head's scaled `score` for a position into what the softmax takes, where `slope`
 * multiplies the mask. A kernel may skip it unless ADJUSTS_SCORES, and may give it positions that
 * it then discards. */
#define ADJUST_SCORE(score, slope, token, position)          \
    {                                                        \
        if (args.soft_cap != 0.0f)                           \
            (score) = cap_score(score, args.soft_cap);       \
        if (ragged) {                                        \
            float mask_bias = MASK_OF(token, position);      \
            (score) = MASKED_SCORE(score, slope, mask_bias); \
        }                                                    \
    }
#define ADJUSTS_SCORES (ragged || args.soft_cap != 0.0f)

#endif
