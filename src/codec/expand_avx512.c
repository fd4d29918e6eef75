/* Loops to f32 that store a cache line at a time. They give the shared decoders' bits. */
#define VECTOR_BYTES 64

#include "codec/decode_table.h"
#include "codec/simd/lanes.h"

static const floats every_code = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* A group has only 16 values, so each code's low nibble picks one. */
INLINE void store_picked(float *output, floats values, uints codes) {
    store_floats(output, _mm512_permutexvar_ps((native)codes, values));
}

INLINE floats spread_half(const uint8_t *at) {
    return _mm512_cvtph_ps(_mm256_set1_epi16((short)lanes_read_u16(at)));
}

static void expand_q4_0(const uint8_t *restrict blocks, size_t count, float *restrict output) {
    for (; count > 0; count -= 32, blocks += 18, output += 32) {
        const floats values = spread_half(blocks) * (every_code - 8);
        const uints codes = load_octets(blocks + 2);
        store_picked(output, values, codes);
        store_picked(output + 16, values, codes >> 4);
    }
}

static void expand_q8_0(const uint8_t *restrict blocks, size_t count, float *restrict output) {
    for (; count > 0; count -= 32, blocks += 34, output += 32) {
        const floats scale = spread_half(blocks);
        UNROLL
        for (size_t i = 0; i < 32; i += 16)
            store_floats(output + i,
                         scale * to_floats((uints)_mm512_cvtepi8_epi32(load_16(blocks + 2 + i))));
    }
}

static void expand_q4_k(const uint8_t *restrict blocks, size_t count, float *restrict output) {
    for (; count > 0; count -= 256, blocks += 144) {
        const uints d_then_dmin = {0, 0, 0, 0, 0, 0, 0, 0, 16, 16, 16, 16, 16, 16, 16, 16};
        float factors[16]; /* the scales, then the minimums */
        store_floats(factors, halves_to_floats(lanes_read_u32(blocks) >> d_then_dmin) *
                                  to_floats((uints)_mm512_cvtepu8_epi32(all_k_factors(blocks))));
        const float *stored = factors;
        LOAD_AFRESH(stored);
        UNROLL
        for (size_t group = 0; group < 8; group++, output += 32) {
            const floats values = stored[group] * every_code - stored[8 + group];
            UNROLL
            for (size_t i = 0; i < 32; i += 16)
                store_picked(output + i, values,
                             load_octets(blocks + 16 + group / 2 * 32 + i) >> (u32)(group % 2 * 4));
        }
    }
}

ghal_expand_loop ghal_tuned_expand_avx512(gpuhal_type type) {
    return type == GPUHAL_TYPE_Q4_0   ? expand_q4_0
           : type == GPUHAL_TYPE_Q8_0 ? expand_q8_0
           : type == GPUHAL_TYPE_Q4_K ? expand_q4_k
                                      : NULL;
}
