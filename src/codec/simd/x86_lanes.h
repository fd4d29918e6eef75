/* lanes.h for AVX2, and for AVX-512 with VNNI. */
#ifndef GHAL_CPU_X86_LANES_H
#define GHAL_CPU_X86_LANES_H

INLINE __m128i load_16(const void *at) {
    return _mm_loadu_si128(at);
}

INLINE __m256i load_two_quarters(const uint8_t *const rows[], size_t offset) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load_16(rows[0] + offset)),
                                   load_16(rows[4] + offset), 1);
}

#if VECTOR_BYTES == 64

typedef __m512i native;
#define V(operation) _mm512_##operation
#define HAS_DOTS

enum { SIGNED_BIAS = 128 }; /* VNNI takes unsigned codes */

INLINE floats load_halves(const void *at) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(at));
}

INLINE floats halves_to_floats(uints halves) {
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((native)halves));
}

INLINE uints load_octets(const void *at) {
    return (uints)_mm512_cvtepu8_epi32(load_16(at));
}

INLINE uints load_quarters(const uint8_t *const rows[], size_t offset) {
    return (uints)_mm512_inserti64x4(_mm512_castsi256_si512(load_two_quarters(rows, offset)),
                                     load_two_quarters(rows + 8, offset), 1);
}

/* Given the intrinsic, GCC 12 copies a third of the sums from register to register. */
INLINE uints add_dots(uints sums, const uints codes[2], const int8_t *inputs) {
    UNROLL
    for (size_t i = 0; i < 2; i++)
        __asm__("vpdpbusd %2, %1, %0"
                : "+v"(sums)
                : "v"(codes[i]),
                  "v"(_mm512_set1_epi32((int)lanes_read_u32((const uint8_t *)inputs + 4 * i))));
    return sums;
}

#else

typedef __m256i native;
#define V(operation) _mm256_##operation

enum { SIGNED_BIAS = 0 };

INLINE floats load_halves(const void *at) {
    return lanes_read_f16x8(at);
}

INLINE floats halves_to_floats(uints halves) {
    const native low = _mm256_shuffle_epi8((native)halves, _mm256_set1_epi64x(0x0d0c090805040100));
    return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(low, 8)));
}

INLINE uints load_octets(const void *at) {
    return lanes_read_u8x8(at);
}

INLINE uints load_quarters(const uint8_t *const rows[], size_t offset) {
    return (uints)load_two_quarters(rows, offset);
}

INLINE uints pair_products(uints codes, const int8_t *inputs, code_range range) {
    const native four = _mm256_set1_epi32((int)lanes_read_u32((const uint8_t *)inputs));
    if (range == CODES_SIGNED)
        return (uints)_mm256_maddubs_epi16(_mm256_abs_epi8((native)codes),
                                           _mm256_sign_epi8(four, (native)codes));
    return (uints)_mm256_maddubs_epi16((native)codes, four);
}

INLINE uints widen(uints shorts) {
    return (uints)_mm256_madd_epi16((native)shorts, _mm256_set1_epi16(1));
}

#endif

INLINE four_floats larger_of(four_floats a, four_floats b) {
    return _mm_max_ps(a, b);
}

INLINE floats multiply_subtract(floats a, floats b, floats c) {
    return V(fmsub_ps)(a, b, c);
}

INLINE uints look_up(uints table, uints codes) {
    return (uints)V(shuffle_epi8)((native)table, (native)codes);
}

INLINE void transpose_words(uints v[4]) {
    const native low01 = V(unpacklo_epi32)((native)v[0], (native)v[1]),
                 high01 = V(unpackhi_epi32)((native)v[0], (native)v[1]),
                 low23 = V(unpacklo_epi32)((native)v[2], (native)v[3]),
                 high23 = V(unpackhi_epi32)((native)v[2], (native)v[3]);
    v[0] = (uints)V(unpacklo_epi64)(low01, low23);
    v[1] = (uints)V(unpackhi_epi64)(low01, low23);
    v[2] = (uints)V(unpacklo_epi64)(high01, high23);
    v[3] = (uints)V(unpackhi_epi64)(high01, high23);
}

/* k_factor for all of a block's at once: the scales of groups 0-3 and 4-7, then the minimums. */
INLINE __m128i all_k_factors(const uint8_t *block) {
    __m128i head = load_16(block);
    __m128i lower = _mm_shuffle_epi32(head, 0xa5);
    __m128i extra = _mm_blend_epi32(_mm_shuffle_epi32(head, 0xff), _mm_srli_epi32(head, 4), 8);
    __m128i upper = (extra & _mm_set1_epi8(15)) | (_mm_srli_epi32(lower, 2) & _mm_set1_epi8(0x30));
    return _mm_blend_epi32(lower & _mm_set1_epi8(63), upper, 10);
}

INLINE int32_t round_sixteen(const float *values, float factor, int8_t *codes) {
    const __m256i shorts = _mm256_permute4x64_epi64(
        _mm256_packs_epi32(_mm256_cvtps_epi32(lanes_read_f32x8(values) * factor),
                           _mm256_cvtps_epi32(lanes_read_f32x8(values + 8) * factor)),
        0xd8);
    const __m128i bytes =
        _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
    _mm_storeu_si128((__m128i *)codes, bytes);
    const __m128i raised = _mm_sad_epu8(bytes ^ _mm_set1_epi8(-128), _mm_setzero_si128());
    return (int32_t)(raised[0] + raised[1]) - 16 * 128;
}

#endif
