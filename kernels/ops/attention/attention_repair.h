/* Tokens that share a tile multiply each other's values by zero, so one conversation's NaN or
 * infinity would reach the others. This looks over a few heads of one token, and works out again,
 * from only what the token sees, all of them if any is not finite. */
#include "kernels/ops/attention/alibi.h"
#include "kernels/ops/attention/hooks.h"
#include "kernels/ops/attention/running_softmax.h"
#include "kernels/ops/cached_rows.h"

KERNEL(attention_repair) {
    u32 bunches = divide_up(args.heads, args.bunch);
    u32 token = GROUP / bunches;
    u32 first_head = GROUP % bunches * args.bunch;
    u32 is_finite = 1u;
    EACH (i, 0u, VALUE_SIZE) {
        UP_TO (n, REPAIRED_HEADS) {
            u32 head = min_u32(first_head + min_u32(n, args.bunch - 1u), args.heads - 1u);
            u32 bits = read_u32(output, INDEX(output, head, token) + i);
            is_finite &= (bits & 0x7f800000u) == 0x7f800000u ? 0u : 1u;
        }
    }
    u32 end_head =
        group_min_u32(is_finite) == 0u ? min_u32(first_head + args.bunch, args.heads) : 0u;
    for (u32 head = first_head; head < end_head; head++) {
        u32 sequence = 0u;
        u32 kv_head = head / args.heads_per_kv;
        u32 end = min_u32(SUMMARY_WORD(token, 1u), args.capacity);
        u32 tile = min_u32(SUMMARY_WORD(token, 0u), end);
        bool ragged = true;
        float slope = args.alibi != 0.0f ? alibi_slope(head, args.heads, args.alibi) : 1.0f;
        float sink = HAS(WITH_REPAIRED_SINKS) ? read_f32(sinks, args.sinks_at + head) : NO_SCORE;
        float largest = float_max(sink, NO_SCORE);
        float total = sink > NO_SCORE ? 1.0f : 0.0f;
        EACH (i, 0u, VALUE_SIZE) {
            WEIGHTED_SUM(i) = 0.0f;
        }
        while (group_uniform(tile < end && !is_nan(total) ? 1u : 0u) != 0u) {
            u32 count = min_u32(ATTENTION_TILE, end - tile);
            float tile_largest = largest;
            group_barrier();
            EACH (j, 0u, count) {
                u32 key = CACHE_ROW(key_cache, kv_head, tile + j);
                float score = 0.0f;
                for (u32 i = 0u; i < args.head_size; i++)
                    score += read_f32(queries, INDEX(queries, head, token) + i) * args.scale *
                             READ_CACHED(KEY_TYPE, key_cache, key, i);
                ADJUST_SCORE(score, slope, token, tile + j)
                SCORE(j) = score;
                tile_largest = float_max(tile_largest, score);
            }
            WEIGH_TILE();
            EACH (i, 0u, VALUE_SIZE) {
                float sum = WEIGHTED_SUM(i) * fade;
                for (u32 j = 0u; j < count; j++) {
                    u32 row = CACHE_ROW(value_cache, kv_head, tile + j);
                    if (SCORE(j) != 0.0f)
                        sum += SCORE(j) * READ_CACHED(VALUE_TYPE, value_cache, row, i);
                }
                WEIGHTED_SUM(i) = sum;
            }
            tile += ATTENTION_TILE;
            SKIP_HIDDEN(token, tile, end);
        }
        EACH (i, 0u, VALUE_SIZE) {
            write_f32(output, INDEX(output, head, token) + i,
                      total == 0.0f ? 0.0f : WEIGHTED_SUM(i) / total);
        }
    }
}
