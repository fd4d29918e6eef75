/* lanes.h for AArch64, with or without the dot-product instructions. */
#ifndef GHAL_CPU_NEON_LANES_H
#define GHAL_CPU_NEON_LANES_H

#include <arm_neon.h>

enum { SIGNED_BIAS = 0 };

INLINE floats load_halves(const void *at) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(at)));
}

INLINE floats halves_to_floats(uints halves) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(halves)));
}

INLINE uints load_octets(const void *at) {
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(lanes_read_u32(at)))));
}

INLINE uints load_quarters(const uint8_t *const rows[], size_t offset) {
    return load_words(rows[0] + offset);
}

#ifdef __ARM_FEATURE_DOTPROD

#define HAS_DOTS

INLINE uints add_dots(uints sums, const uints codes[2], const int8_t *inputs) {
    const int8x8_t eight = vld1_s8(inputs);
    const int32x4_t first = vdotq_lane_s32((int32x4_t)sums, (int8x16_t)codes[0], eight, 0);
    return (uints)vdotq_lane_s32(first, (int8x16_t)codes[1], eight, 1);
}

#else

INLINE uints pair_products(uints codes, const int8_t *inputs, code_range range) {
    (void)range;
    const int8x16_t four = (int8x16_t)vdupq_n_u32(lanes_read_u32((const uint8_t *)inputs));
    return (uints)vpaddq_s16(vmull_s8(vget_low_s8((int8x16_t)codes), vget_low_s8(four)),
                             vmull_high_s8((int8x16_t)codes, four));
}

INLINE uints widen(uints shorts) {
    return (uints)vpaddlq_s16((int16x8_t)shorts);
}

#endif

INLINE four_floats larger_of(four_floats a, four_floats b) {
    return vmaxq_f32(a, b);
}

INLINE floats multiply_subtract(floats a, floats b, floats c) {
    return vfmaq_f32(-c, a, b);
}

INLINE uints look_up(uints table, uints codes) {
    return (uints)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)codes);
}

INLINE void transpose_words(uints v[4]) {
    const uint64x2_t low01 = (uint64x2_t)vzip1q_u32(v[0], v[1]),
                     high01 = (uint64x2_t)vzip2q_u32(v[0], v[1]),
                     low23 = (uint64x2_t)vzip1q_u32(v[2], v[3]),
                     high23 = (uint64x2_t)vzip2q_u32(v[2], v[3]);
    v[0] = (uints)vzip1q_u64(low01, low23);
    v[1] = (uints)vzip2q_u64(low01, low23);
    v[2] = (uints)vzip1q_u64(high01, high23);
    v[3] = (uints)vzip2q_u64(high01, high23);
}

INLINE int8x8_t round_eight(const float *values, float factor) {
    return vqmovn_s16(vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(load_floats(values) * factor)),
                                      vcvtnq_s32_f32(load_floats(values + 4) * factor)));
}

INLINE int32_t round_sixteen(const float *values, float factor, int8_t *codes) {
    const int8x16_t bytes =
        vcombine_s8(round_eight(values, factor), round_eight(values + 8, factor));
    vst1q_s8(codes, bytes);
    return vaddlvq_s8(bytes);
}

#endif
