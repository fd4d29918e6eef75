/* Loops to f32 for the types whose shared decoders spend most on their scales. These work out many
 * scales at once, and give the same bits. */
#define VECTOR_BYTES 32

#include "codec/decode_table.h"
#include "codec/simd/lanes.h"
#include "platform/numbers.h"

enum { BATCH_GROUPS = 32 }; /* of 32 weights, whose scales are ready before any is expanded */

INLINE lanes_f gather_halves(const uint8_t *at, size_t stride) {
    uint64_t packed[2] = {0, 0};
    UNROLL
    for (size_t i = 0; i < 8; i++)
        packed[i / 4] |= (uint64_t)lanes_read_u16(at + i * stride) << i % 4 * 16;
    return _mm256_cvtph_ps(_mm_set_epi64x((long long)packed[1], (long long)packed[0]));
}

INLINE uints load_twice(const uint8_t *at) {
    return (uints)_mm256_broadcastsi128_si256(load_16(at));
}

/* Eight of the 16 bytes that both halves of `codes` hold, each in byte `place` of its lane. */
INLINE lanes_f widen_codes(uints codes, u32 first, u32 place) {
    return to_float(look_up(codes, (LANE + first) << 8 * place | ~(255u << 8 * place)));
}

/* Q4_K's high nibbles stay where they are, so their scales are a sixteenth. */
INLINE uints k_codes(const uint8_t *block, size_t group, size_t half, bool fifth_bit) {
    const uints low = load_twice(block + (fifth_bit ? 48 : 16) + group / 2 * 32 + half * 16);
    if (!fifth_bit)
        return low & (group % 2 ? 0xf0f0f0f0u : 0x0f0f0f0fu);
    const uints high = load_twice(block + 16 + half * 16);
    return (low >> (u32)(group % 2 * 4) & 0x0f0f0f0fu) |
           ((group < 4 ? high << (u32)(4 - group) : high >> (u32)(group - 4)) & 0x10101010u);
}

INLINE void expand_k(const uint8_t *restrict blocks, size_t count, float *restrict output,
                     bool fifth_bit) {
    const size_t block_bytes = fifth_bit ? 176 : 144;
    const float odd = fifth_bit ? 1 : 0x1p-4f;
    float scales[BATCH_GROUPS / 8][8], minimums[BATCH_GROUPS / 8][8];
    for (size_t left = count / 256, size = 0; left > 0; left -= size) {
        size = ghal_min(left, BATCH_GROUPS / 8);
        for (size_t i = 0; i < size; i++) {
            const uint8_t *head = blocks + i * block_bytes;
            const uints all = (uints)_mm256_broadcastsi128_si256(all_k_factors(head));
            const lanes_f pairs = _mm256_cvtph_ps(_mm_set1_epi32((int)lanes_read_u32(head)));
            store_floats(scales[i], _mm256_moveldup_ps(pairs) * widen_codes(all, 0, 0) *
                                        (lanes_f){1, odd, 1, odd, 1, odd, 1, odd});
            store_floats(minimums[i], _mm256_movehdup_ps(pairs) * widen_codes(all, 8, 0));
        }
        for (size_t i = 0; i < size; i++, blocks += block_bytes) {
            UNROLL
            for (u32 run = 0; run < 32; run++, output += 8) {
                lanes_f codes =
                    widen_codes(k_codes(blocks, run / 4, run / 2 % 2, fifth_bit), run % 2 * 8, 0);
                store_floats(output, scales[i][run / 4] * codes - minimums[i][run / 4]);
            }
        }
    }
}

static void expand_q4_k(const uint8_t *restrict blocks, size_t count, float *restrict output) {
    expand_k(blocks, count, output, false);
}

static void expand_q5_k(const uint8_t *restrict blocks, size_t count, float *restrict output) {
    expand_k(blocks, count, output, true);
}

/* A code in the top byte needs no sign extension, and is 2^24 times too large. */
static void expand_q8_0(const uint8_t *restrict blocks, size_t count, float *restrict output) {
    float scales[BATCH_GROUPS];
    for (size_t left = count / 32, size = 0; left > 0; left -= size) {
        size = ghal_min(left, BATCH_GROUPS);
        size_t ready = 0;
        for (; ready + 8 <= size; ready += 8)
            store_floats(scales + ready, gather_halves(blocks + ready * 34, 34) * 0x1p-24f);
        for (; ready < size; ready++)
            scales[ready] = float_from_half(lanes_read_u16(blocks + ready * 34)) * 0x1p-24f;
        for (size_t i = 0; i < size; i++, blocks += 34) {
            UNROLL
            for (u32 run = 0; run < 4; run++, output += 8) {
                uints codes = load_twice(blocks + 2 + run / 2 * 16);
                store_floats(output, scales[i] * widen_codes(codes, run % 2 * 8, 3));
            }
        }
    }
}

ghal_expand_loop ghal_tuned_expand_avx2(gpuhal_type type) {
    return type == GPUHAL_TYPE_Q4_K   ? expand_q4_k
           : type == GPUHAL_TYPE_Q5_K ? expand_q5_k
           : type == GPUHAL_TYPE_Q8_0 ? expand_q8_0
                                      : NULL;
}
