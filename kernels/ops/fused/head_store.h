/* A workgroup takes some heads of one token: its queries, and then its keys and its values. A
 * thread holds a pair of elements. Its loads all go out before it works out the pair's angle, since
 * for one token their latency is most of the time. */
#include "kernels/ops/cached_rows.h"
#include "kernels/ops/functions.h"
#include "kernels/ops/hadamard/butterflies.h"
#include "kernels/ops/kv_cache.h"
#include "kernels/ops/rope/angles.h"

#define OWN_PAIRS (STORED_HEAD_SIZE / 2u / THREADS)
#define EACH_PAIR \
    for (u32 own = 0u, pair = THREAD; own < OWN_PAIRS && pair < pairs; own++, pair += THREADS)
#define IS_TURNED(pair) (2u * (pair) < args.dimensions)
#define PLACE(pair, side)                                                     \
    (HAS(WITH_NEOX) && IS_TURNED(pair) ? (pair) + (side)*args.dimensions / 2u \
                                       : 2u * (pair) + (side))
#define LOAD_PAIR(to, name, from)                                       \
    {                                                                   \
        (to)[2u * own] = read_f32(name, (from) + PLACE(pair, 0u));      \
        (to)[2u * own + 1u] = read_f32(name, (from) + PLACE(pair, 1u)); \
    }
#define CELL_WORD(i) (is_key ? read_u32(key_cells, i) : read_u32(value_cells, i))

KERNEL_REHEARSED(head_store) {
    u32 pairs = args.head_size / 2u;
    u32 kv_heads = args.head_counts & 0xffffu;
    u32 query_heads = args.head_counts >> 16;
    u32 bundles = divide_up(query_heads + 2u * kv_heads, args.heads_per_group);
    u32 token = GROUP / bundles;
    u32 first = GROUP % bundles * args.heads_per_group;
    u32 end = min_u32(first + args.heads_per_group, query_heads + 2u * kv_heads);
    float turns_of[2u * OWN_PAIRS];
    for (u32 job = first; job < end; job++) {
        bool is_query = job < query_heads;
        bool is_value = job >= query_heads + kv_heads;
        bool is_key = !is_query && !is_value;
        bool normed = is_query ? HAS(WITH_QUERY_NORM) : is_key && HAS(WITH_KEY_NORM);
        u32 head = is_query ? job : job - query_heads - (is_key ? 0u : kv_heads);
        float held[2u * OWN_PAIRS];
        float gains[2u * OWN_PAIRS];
        EACH_PAIR {
            if (is_query)
                LOAD_PAIR(held, queries, head * args.queries_s1 + token * args.queries_s2)
            else if (is_key)
                LOAD_PAIR(held, keys, head * args.keys_s1 + token * args.keys_s2)
            else
                LOAD_PAIR(held, values, head * args.head_size + token * args.values_s2)
            if (!normed)
                gains[2u * own] = gains[2u * own + 1u] = 1.0f;
            else if (is_query)
                LOAD_PAIR(gains, query_norm, 0u)
            else
                LOAD_PAIR(gains, key_norm, 0u)
        }
        u32 cell = CELL_WORD(HAS(WITH_WIDE_IDS) ? 2u * token : token);
        u32 cell_top = HAS(WITH_WIDE_IDS) ? CELL_WORD(2u * token + 1u) : 0u;
        float energy = 0.0f;
        EACH_PAIR {
            if (job == first) {
                ROPE_ROTATION(pair, token)
                turns_of[2u * own] = cosine;
                turns_of[2u * own + 1u] = sine;
            }
            energy += held[2u * own] * held[2u * own] + held[2u * own + 1u] * held[2u * own + 1u];
        }
        float factor = 1.0f;
        if (normed)
            factor = rms_factor(group_sum(energy), args.head_size, args.epsilon);
        EACH_PAIR {
            float x = held[2u * own] * factor * gains[2u * own];
            float y = held[2u * own + 1u] * factor * gains[2u * own + 1u];
            float along = turns_of[2u * own];
            float across = turns_of[2u * own + 1u];
            bool turns_pair = !is_value && IS_TURNED(pair);
            shared_floats[PLACE(pair, 0u)] = turns_pair ? x * along - y * across : x;
            shared_floats[PLACE(pair, 1u)] = turns_pair ? x * across + y * along : y;
        }
        group_barrier();
        HADAMARD_OF_SHARED(args.head_size,
                           is_value ? args.transforms >> 16 : args.transforms & 0xffffu)

        u32 type = is_key ? KEY_TYPE : VALUE_TYPE;
        u32 row = (cell * kv_heads + head) *
                  (IS_QUANTISED(type) ? BLOCK_AT(type, 0u, args.head_size) : args.head_size);
        EACH (i, 0u, args.head_size) {
            if (is_query)
                write_f32(turned, (token * query_heads + head) * args.head_size + i,
                          shared_floats[i]);
            else if (type == OUTPUT_F16)
                shared_floats[i] = within_f16(shared_floats[i], shared_floats[i]);
        }
        bool stores = cell < args.capacity && cell_top == 0u;
        if (is_key && stores) {
            WRITE_STAGED(type, key_table, row, args.head_size)
        } else if (is_value && stores) {
            WRITE_STAGED(type, value_table, row, args.head_size)
        }
        group_barrier();
    }
}
