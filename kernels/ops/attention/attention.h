/* One split of the positions that one head of one token sees, a tile at a time, with the softmax
 * rescaled as larger scores turn up. */
#include "kernels/ops/attention/alibi.h"
#include "kernels/ops/attention/hooks.h"
#include "kernels/ops/attention/running_softmax.h"
#include "kernels/ops/cached_rows.h"

/* The query is kept too, if there is room. */
#define KEPT_SIZE 256u
#define KEPT_QUERY(i) shared_floats[KEPT_SIZE + (i)]
#define GIVEN_QUERY(i) (read_f32(queries, INDEX(queries, head, token) + (i)) * args.scale)

KERNEL(attention) {
    u32 split = GROUP % args.splits;
    u32 head = GROUP / args.splits % args.heads;
    u32 token = GROUP / args.splits / args.heads;
    u32 kv_head = head / args.heads_per_kv;
    LOCATE_TOKEN(token);
    VISIBLE_POSITIONS(token, start, end);
    u32 share = divide_up(divide_up(end - start, args.splits), ATTENTION_TILE) * ATTENTION_TILE;
    start = min_u32(start + split * share, end);
    end = min_u32(start + share, end);

    float slope = args.alibi != 0.0f ? alibi_slope(head, args.heads, args.alibi) : 1.0f;
    bool keeps_query = args.head_size <= KEPT_SIZE && VALUE_SIZE <= KEPT_SIZE;
    EACH (i, 0u, keeps_query ? args.head_size : 0u) {
        KEPT_QUERY(i) = GIVEN_QUERY(i);
    }
    EACH (i, 0u, VALUE_SIZE) {
        WEIGHTED_SUM(i) = 0.0f;
    }
    float largest = NO_SCORE;
    float total = 0.0f;
    u32 tile = start;
    SKIP_HIDDEN(token, tile, end);
    while (group_uniform(tile < end ? 1u : 0u) != 0u) {
        u32 count = min_u32(ATTENTION_TILE, end - tile);
        float tile_largest = largest;
        group_barrier();
        EACH (j, 0u, count) {
            LOCATE_PAGE(mask, tile + j);
            u32 key = PAGED_ROW(key_cache, kv_head);
            float score = 0.0f;
            if (keeps_query && KEY_TYPE == OUTPUT_F16) {
                for (u32 i = 0u; i < args.head_size; i++)
                    score += KEPT_QUERY(i) * read_f16(key_cache, key + i);
            } else {
                for (u32 i = 0u; i < args.head_size; i++)
                    score += (keeps_query ? KEPT_QUERY(i) : GIVEN_QUERY(i)) *
                             READ_CACHED(KEY_TYPE, key_cache, key, i);
            }
            ADJUST_SCORE(score, slope, token, tile + j)
            if (args.alibi != 0.0f && !HAS(WITH_MASK))
                score -= slope * float_abs(int_to_float(tile + j - position));
            SCORE(j) = is_stored ? score : NEGATIVE_INFINITY;
            tile_largest = float_max(tile_largest, SCORE(j));
        }
        WEIGH_TILE();
        EACH (i, 0u, VALUE_SIZE) {
            float sum = 0.0f;
            if (args.paging == 0u && VALUE_TYPE == OUTPUT_F16) {
                for (u32 j = 0u; j < count; j++)
                    sum += SCORE(j) *
                           read_f16(value_cache, CACHE_ROW(value_cache, kv_head, tile + j) + i);
            } else {
                for (u32 j = 0u; j < count; j++) {
                    LOCATE_PAGE(mask, tile + j);
                    u32 row = PAGED_ROW(value_cache, kv_head);
                    if (is_stored)
                        sum += SCORE(j) * READ_CACHED(VALUE_TYPE, value_cache, row, i);
                }
            }
            WEIGHTED_SUM(i) = WEIGHTED_SUM(i) * fade + sum;
        }
        tile += ATTENTION_TILE;
        SKIP_HIDDEN(token, tile, end);
    }

    bool whole = args.splits == 1u;
    u32 to = whole ? INDEX(output, head, token) : GROUP * (VALUE_SIZE + 2u);
    float scale = whole && total != 0.0f ? 1.0f / total : 1.0f;
    EACH (i, 0u, VALUE_SIZE) {
        write_f32(output, to + i, WEIGHTED_SUM(i) * scale);
    }
    if (!whole && THREAD == 0u) {
        write_f32(output, to + VALUE_SIZE, largest);
        write_f32(output, to + VALUE_SIZE + 1u, total);
    }
}
