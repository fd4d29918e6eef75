/* Quantises 32 values to a block, as the file of its type in kernels/formats lays it out. */
#ifndef GPUHAL_OPS_ENCODERS_H
#define GPUHAL_OPS_ENCODERS_H

#include "kernels/formats/levels.h"

FORMAT_FUNCTION float iq4_level(u32 code) {
    u32 four = code < 8u ? (code < 4u ? IQ4_LEVELS_0 : IQ4_LEVELS_1)
                         : (code < 12u ? IQ4_LEVELS_2 : IQ4_LEVELS_3);
    return int_to_float(((four >> code % 4u * 8u & 255u) ^ 128u) - 128u);
}

/* Some devices' division is a few places off, and would break ties otherwise than the host's. It
 * may also be a product, which must not fuse with the correction. */
FORMAT_FUNCTION float nearest_quotient(float a, float b) {
    float first = rounded_product(a / b, 1.0f);
    return first + ((a - rounded_product(first, b)) - product_error(first, b)) / b;
}

/* What the value of the largest magnitude is divided by, or else the values' range. */
FORMAT_FUNCTION float step_divisor(u32 type) {
    return type == OUTPUT_Q8_0   ? 127.0f
           : type == OUTPUT_Q4_0 ? -8.0f
           : type == OUTPUT_Q5_0 ? -16.0f
           : type == OUTPUT_Q4_1 ? 15.0f
           : type == OUTPUT_Q5_1 ? 31.0f
                                 : -127.0f;
}

/* `steps` is from the block's zero, or from its least value. */
FORMAT_FUNCTION u32 code_of(u32 type, float steps) {
    if (type == OUTPUT_Q8_0)
        return float_to_u32(float_round(steps) + 256.0f) & 255u;
    if (type == OUTPUT_IQ4_NL) {
        u32 code = 0u;
        for (u32 stride = 8u; stride != 0u; stride /= 2u)
            if (2.0f * steps >= iq4_level(code + stride - 1u) + iq4_level(code + stride))
                code += stride;
        return code;
    }
    float lift = float_max(-step_divisor(type), 0.0f) + 0.5f;
    return min_u32(float_to_u32(float_max(steps + lift, 0.0f)),
                   type == OUTPUT_Q5_0 || type == OUTPUT_Q5_1 ? 31u : 15u);
}

/* Declares the block's `codes`, its `spacing` and its `least` value. IQ4_NL's spacing is fitted to
 * its codes, with each value weighed by its square. */
#define QUANTISE(type, values)                                                                  \
    bool has_least = (type) == OUTPUT_Q4_1 || (type) == OUTPUT_Q5_1;                            \
    float least = (values)[0];                                                                  \
    float most = (values)[0];                                                                   \
    float peak = (values)[0];                                                                   \
    for (u32 j = 1u; j < 32u; j++) {                                                            \
        least = (values)[j] < least ? (values)[j] : least;                                      \
        most = float_max(most, (values)[j]);                                                    \
        peak = float_abs((values)[j]) > float_abs(peak) ? (values)[j] : peak;                   \
    }                                                                                           \
    peak = has_least ? most - least : (type) == OUTPUT_Q8_0 ? float_abs(peak) : peak;           \
    float spacing = nearest_quotient(peak, step_divisor(type));                                 \
    float per_step = float_abs(spacing) <= 1e-30f ? 0.0f                                        \
                     : (type) == OUTPUT_Q8_0      ? nearest_quotient(127.0f, peak)              \
                                                  : nearest_quotient(1.0f, spacing);                 \
    u32 codes[32];                                                                              \
    for (u32 j = 0u; j < 32u; j++)                                                              \
        codes[j] =                                                                              \
            code_of(type, rounded_product((values)[j] - (has_least ? least : 0.0f), per_step)); \
    if ((type) == OUTPUT_IQ4_NL && per_step != 0.0f) {                                          \
        float across = 0.0f;                                                                    \
        float squares = 0.0f;                                                                   \
        for (u32 j = 0u; j < 32u; j++) {                                                        \
            float steps = (values)[j] * per_step;                                               \
            across += steps * steps * iq4_level(codes[j]) * steps;                              \
            squares += steps * steps * iq4_level(codes[j]) * iq4_level(codes[j]);               \
        }                                                                                       \
        spacing *= across / squares;                                                            \
    }

/* After QUANTISE. `at` is a variable, in 16-bit words, and ends past the block's header. */
#define WRITE_BLOCK(type, name, at)                                                            \
    write_f16(name, at, spacing);                                                              \
    (at)++;                                                                                    \
    if (has_least) {                                                                           \
        write_f16(name, at, least);                                                            \
        (at)++;                                                                                \
    }                                                                                          \
    if ((type) == OUTPUT_Q5_0 || (type) == OUTPUT_Q5_1) {                                      \
        u32 high = 0u;                                                                         \
        for (u32 j = 0u; j < 32u; j++)                                                         \
            high |= codes[j] >> 4 << j;                                                        \
        write_u16(name, at, high);                                                             \
        write_u16(name, (at) + 1u, high >> 16);                                                \
        (at) += 2u;                                                                            \
    }                                                                                          \
    for (u32 j = 0u; j < ((type) == OUTPUT_Q8_0 ? 32u : 16u); j += 2u) {                       \
        u32 pair = codes[j] | codes[j + 1u] << 8;                                              \
        if ((type) != OUTPUT_Q8_0)                                                             \
            pair = (pair & 0x0f0fu) | ((codes[j + 16u] | codes[j + 17u] << 8) & 0x0f0fu) << 4; \
        write_u16(name, (at) + j / 2u, pair);                                                  \
    }

#endif
