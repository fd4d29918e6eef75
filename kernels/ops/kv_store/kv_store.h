/* One kv head of one token has jobs: its value, its key, and each of its share of the queries. One
 * workgroup does them all and shares the angles, or, WITH_PARTS, each has its own. A workgroup of
 * one thread takes all of a token's heads, since the angles are most of its work. */
#include "kernels/ops/kv_store/cached_floats.h"
#include "kernels/ops/rotation.h"

KERNEL(kv_store) {
    u32 jobs = 2u + divide_up(args.query_heads, args.kv_heads);
    u32 parts = HAS(WITH_PARTS) ? jobs : 1u;
    u32 part = GROUP % parts;
    u32 heads = THREADS == 1u ? args.kv_heads : 1u;
    u32 first = GROUP / parts * heads % args.kv_heads;
    u32 token = GROUP / parts * heads / args.kv_heads;
    LOCATE_TOKEN(token);
    if (idle && !HAS(WITH_CELLS))
        return;
    u32 key_cell = HAS(WITH_CELLS) ? READ_ID(sequences, args.sequences_at + token) : position;
    u32 value_cell = HAS(WITH_CELLS) ? READ_ID(sequences, args.VALUE_CELLS_AT + token) : position;
    if (part == 0u) {
        for (u32 h = 0u; h < heads && value_cell < args.capacity; h++) {
            EACH (i, 0u, args.head_size) {
                float value = read_f32(values, INDEX(values, first + h, token) + i);
                WRITE_CACHED(VALUE_TYPE, value_cache,
                             CACHE_ROW(value_cache, first + h, value_cell) + i, value, value);
            }
        }
        if (parts > 1u)
            return;
    }
    EACH (pair, 0u, divide_up(args.head_size, 2u)) {
        ROTATION_OF(pair, position, args.first_high, args.first_low)
        for (u32 h = 0u; h < heads; h++) {
            u32 head = first + h;
            if (part <= 1u && key_cell < args.capacity)
                ROTATE(read_f32, keys, INDEX(keys, head, token), WRITE_KEY, key_cache,
                       CACHE_ROW(key_cache, head, key_cell))
            for (u32 query = head + (parts > 1u ? part - 2u : 0u) * args.kv_heads;
                 part != 1u && query < args.query_heads; query += parts * args.kv_heads)
                ROTATE(read_f32, queries, INDEX(queries, query, token), write_f32, queries,
                       INDEX(queries, query, token))
        }
    }
}
