/* Rounds one f32 to the 16-bit float types, to nearest even. A NaN stays one, and becomes quiet. */
#ifndef GHAL_HALF_H
#define GHAL_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t ghal_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint16_t ghal_round_to_f16(float value) {
    uint32_t bits = ghal_float_bits(value);
    uint32_t magnitude = bits & 0x7fffffff;
    uint32_t half = 0x7c00;
    if (magnitude > 0x7f800000) {
        half = 0x7e00 | (magnitude >> 13 & 0x3ff);
    } else if (magnitude < 0x38800000) {
        /* Floats near 0.5 are spaced as subnormal halves are, so the sum does the rounding. */
        half = ghal_float_bits(__builtin_fabsf(value) + 0.5f) - 0x3f000000;
    } else if (magnitude < 0x47800000) {
        half = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

static inline uint16_t ghal_round_to_bf16(float value) {
    uint32_t bits = ghal_float_bits(value);
    uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (uint16_t)(((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : rounded) >> 16);
}

#endif
