/* Rounds a token's input to spans. A NaN or an infinity reaches the result through its scale.
 *
 * An outlier leaves the other values in its group few bits or none, and may itself add nothing to
 * the product, as its weights are often small. So the coarsest groups get a second 8 bits, until
 * the error left is a small part of the values that are not outliers. */
#ifndef GHAL_CPU_QUANTISE_INPUT_H
#define GHAL_CPU_QUANTISE_INPUT_H

#include "backends/cpu/ops/loops.h"
#include "codec/simd/lanes.h"
#include "platform/numbers.h"

/* Compared as integers, in which NaN is the largest. The compiler makes vectors of the loop. */
INLINE float largest_magnitude(const float values[32]) {
    int32_t largest = 0;
    ROLLED
    for (size_t i = 0; i < 32; i++) {
        const int32_t magnitude =
            (int32_t)(lanes_read_u32((const uint8_t *)&values[i]) & INT32_MAX);
        largest = magnitude > largest ? magnitude : largest;
    }
    return float_from_bits((u32)largest);
}

INLINE void round_group(const float values[32], ghal_cpu_group *group) {
    const float peak = largest_magnitude(values);
    const float inverse = peak > 0x1p-120f ? 127 / peak : 0;
    const float scale = group->scale = peak * (1.0f / 127);
    UNROLL
    for (size_t half = 0; half < 2; half++)
        group->half_sums[half] =
            scale * (float)round_sixteen(values + 16 * half, inverse, group->codes + 16 * half);
    group->sum = group->half_sums[0] + group->half_sums[1];
}

/* The expected relative error. The rest of ops.h's 1e-2 is for chance, and for lesser outliers. */
#define ERROR_BUDGET 7e-3f

enum { COARSENESS_LEVELS = 64 };

INLINE floats values_at(const ghal_cpu_token *token, size_t column) {
    const floats scaled = load_floats(token->input + column) * token->factor;
    return token->weights ? scaled * load_floats(token->weights + column) : scaled;
}

INLINE void load_group(const ghal_cpu_token *token, size_t column, float values[32]) {
    UNROLL
    for (size_t i = 0; i < 32; i += WIDTH)
        store_floats(values + i, values_at(token, column + i));
}

/* Two to the mean exponent of the values that are not zero, which a few outliers hardly move. */
INLINE float typical_magnitude(const ghal_cpu_token *token) {
    uints exponents = {0}, count = {0};
    for (size_t column = 0; column < token->columns; column += WIDTH) {
        const uints exponent = (uints)values_at(token, column) >> 23 & 255;
        exponents += exponent;
        count -= (uints)(exponent != 0);
    }
    const float total = sum_of(to_floats(exponents));
    const float mean = total > 0 ? total / sum_of(to_floats(count)) : 1;
    return float_from_bits((u32)((mean < 250 ? mean : 250) * 0x1p23f));
}

/* In units of the typical magnitude, so that no square overflows. An outlier is over 16 of those,
 * which for normal values is 6 deviations. Values with heavy tails, such as a gate's, reach further
 * without any standing out: the limit doubles while it stays within 12 deviations. */
INLINE float squares_without_outliers(const ghal_cpu_token *token, float typical) {
    static const float limits[] = {16, 32, 64, 128, 256};
    const float inverse = 1 / typical;
    floats totals[GHAL_COUNT(limits)] = {0};
    for (size_t column = 0; column < token->columns; column += WIDTH) {
        const floats ratios = values_at(token, column) * inverse, squares = ratios * ratios;
        UNROLL
        for (size_t i = 0; i < GHAL_COUNT(limits); i++)
            totals[i] += (floats)((ints)squares & (squares <= limits[i] * limits[i]));
    }
    float total = sum_of(totals[0]);
    for (size_t i = 1; i < GHAL_COUNT(limits); i++)
        if (limits[i] * limits[i] * (float)token->columns <= 12 * 12 * total)
            total = sum_of(totals[i]);
    return total;
}

/* Eight levels to an octave, from a scale of 1/64 of the typical magnitude. */
INLINE size_t coarseness(float scale, float typical) {
    const u32 bits = lanes_read_u32((const uint8_t *)&scale) >> 20;
    const u32 level = bits + 6 * 8, first = lanes_read_u32((const uint8_t *)&typical) >> 20;
    return ghal_min(level - ghal_min(level, first), COARSENESS_LEVELS - 1);
}

/* The last span ends with the row. */
INLINE size_t span_start(const ghal_cpu_token *token, size_t span) {
    return ghal_min(span * GHAL_CPU_SPAN, token->columns - GHAL_CPU_SPAN);
}

INLINE void round_remainder(const ghal_cpu_token *token, size_t column,
                            const ghal_cpu_group *rounded, ghal_cpu_group *remainder) {
    float values[32];
    UNROLL
    for (size_t i = 0; i < 32; i += WIDTH) {
        const uints raised = load_octets(rounded->codes + i) << 24;
        store_floats(values + i, values_at(token, column + i) -
                                     to_floats((uints)((ints)raised >> 24)) * rounded->scale);
    }
    round_group(values, remainder);
}

static void quantise_input(const ghal_cpu_token *token, ghal_cpu_span *spans, size_t span_stride,
                           ghal_cpu_group *remainders) {
    const size_t span_count = ghal_divide_up(token->columns, GHAL_CPU_SPAN);
    const float typical = typical_magnitude(token), inverse = 1 / typical;
    float errors[COARSENESS_LEVELS] = {0}; /* expected, and squared */
    for (size_t s = 0; s < span_count; s++) {
        ghal_cpu_span *span = spans + s * span_stride;
        const size_t start = span_start(token, s), overlap = s * GHAL_CPU_SPAN - start;
        if (overlap)
            memset(span, 0, sizeof *span);
        ROLLED
        for (size_t group = overlap / 32; group < 8; group++) {
            float values[32];
            load_group(token, start + 32 * group, values);
            round_group(values, &span->groups[group]);
            const float scale = span->groups[group].scale, step = scale * inverse;
            errors[coarseness(scale, typical)] += step * step * (32.0f / 12);
        }
    }

    float budget = ERROR_BUDGET * ERROR_BUDGET * squares_without_outliers(token, typical);
    size_t too_coarse = 0;
    while (too_coarse < COARSENESS_LEVELS && errors[too_coarse] <= budget)
        budget -= errors[too_coarse++];

    for (size_t s = 0; s < span_count; s++) {
        ghal_cpu_span *span = spans + s * span_stride;
        const size_t start = span_start(token, s), overlap = s * GHAL_CPU_SPAN - start;
        u32 refined = 0;
        for (size_t group = overlap / 32; group < 8; group++)
            refined |= (u32)(coarseness(span->groups[group].scale, typical) >= too_coarse) << group;
        span->refined = (uint8_t)refined;
        span->remainders = refined ? remainders : span->groups; /* it is prefetched regardless */
        for (; refined; refined &= refined - 1) {
            const size_t group = (size_t)__builtin_ctz(refined);
            round_remainder(token, start + 32 * group, &span->groups[group], remainders++);
        }
    }
}

#endif
