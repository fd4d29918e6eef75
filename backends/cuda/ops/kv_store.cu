/* Stores tokens in one round trip to memory. A thread takes one pair of a kv head: of its value,
 * its key and some of its queries. */
#include "backends/cuda/ops/basics.cuh"

#include "kernels/ops/kv_store/cached_floats.h"
#include "kernels/ops/rotation.h"

enum { GUESSED_TOKENS = 64 }; /* past so many, most thread blocks have nothing to wait for */

extern "C" __global__ void __launch_bounds__(STORE_THREADS)
    kv_store(kv_store_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(kv_store)) {
    const kv_store_args &args = scalars_of(passed);
    release_next_kernel();
    const u32 item = blockIdx.x * STORE_THREADS + threadIdx.x, token = blockIdx.y;
    const u32 head = pinned(item / (args.head_size / 2)), pair = item - head * (args.head_size / 2);
    const u32 first_query = head + blockIdx.z * STORE_QUERIES * args.kv_heads;
    PAIR_PLACES(pair)
    const auto read_pair = [&](const unsigned char *from, u32 at) {
        return float2{read_f32(from, at + left), read_f32(from, at + right)};
    };
    /* Both words of a wide one at once, where READ_ID would wait for each. */
    const auto read_cell = [&](u32 at) {
        return !HAS(WITH_CELLS)     ? uint2{}
               : HAS(WITH_WIDE_IDS) ? ((const uint2 *)sequences)[at + token]
                                    : uint2{read_u32(sequences, at + token)};
    };
    /* While it waits, it works out the angle from what is in memory, which is seldom stale. Without
     * a guess, the factor is a NaN, which equals none. */
    u32 guessed_position = 0;
    float guessed_factor = __uint_as_float(~0u), cosine = 1, sine = 0;
    if (__CUDA_ARCH__ >= 900 && gridDim.y <= GUESSED_TOKENS && turning) {
        guessed_position = __ldcg((const u32 *)positions + args.positions_at + token);
        guessed_factor =
            HAS(WITH_FACTORS) ? __ldcg((const float *)factors + args.factors_at + pair) : 1;
        PAIR_ANGLE(pair, guessed_position, guessed_factor, args.first_high, args.first_low)
        asm volatile("" : "+f"(cosine), "+f"(sine));
    }
    await_previous_kernel();
    if (head >= args.kv_heads)
        return;
    const float factor = turning ? PAIR_FACTOR(pair) : 1;
    uint2 key_cell = read_cell(args.sequences_at), value_cell = read_cell(args.VALUE_CELLS_AT);
    const float2 key = read_pair(keys, INDEX(keys, head, token));
    const float2 value = read_pair(values, INDEX(values, head, token));
    float2 held[STORE_QUERIES] = {};
    UNROLL
    for (u32 i = 0, query = first_query; i < STORE_QUERIES; i++, query += args.kv_heads)
        if (query < args.query_heads)
            held[i] = read_pair(queries, INDEX(queries, query, token));
    LOCATE_TOKEN(token);
    if (turning && (position != guessed_position || factor != guessed_factor))
        PAIR_ANGLE(pair, position, factor, args.first_high, args.first_low)

    /* An early return would let the compiler put the loads above after the position's. */
    const bool works = !idle || HAS(WITH_CELLS);
    UNROLL
    for (u32 i = 0, query = first_query; i < STORE_QUERIES; i++, query += args.kv_heads)
        if (works && query < args.query_heads) {
            WRITE_ROTATED(held[i].x, held[i].y, write_f32, queries, INDEX(queries, query, token))
        }
    const auto is_stored = [&](uint2 cell) {
        return works && !blockIdx.z && !cell.y && cell.x < args.capacity;
    };
    if (!HAS(WITH_CELLS))
        key_cell.x = value_cell.x = position;
    if (is_stored(key_cell)) {
        const float x = key.x, y = key.y;
        WRITE_ROTATED(x, y, WRITE_KEY, key_cache, CACHE_ROW(key_cache, head, key_cell.x))
    }
    if (is_stored(value_cell)) {
        const u32 row = CACHE_ROW(value_cache, head, value_cell.x);
        WRITE_CACHED(VALUE_TYPE, value_cache, row + left, value.x, value.x);
        WRITE_CACHED(VALUE_TYPE, value_cache, row + right, value.y, value.y);
    }
}
