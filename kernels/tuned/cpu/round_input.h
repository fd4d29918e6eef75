/* Rounds a token's input to spans. A NaN or an infinity reaches the result through its scale. */
#ifndef GHAL_CPU_ROUND_INPUT_H
#define GHAL_CPU_ROUND_INPUT_H

#include "kernels/tuned/cpu/lanes.h"
#include "kernels/tuned/cpu/loops.h"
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

INLINE void round_remainder(float values[8][32], ghal_cpu_span *span) {
    uint32_t coarsest = 0;
    for (uint32_t group = 1; group < 8; group++)
        if (span->groups[group].scale > span->groups[coarsest].scale)
            coarsest = group;
    const ghal_cpu_group *rounded = &span->groups[coarsest];
    float remainder[32];
    for (size_t i = 0; i < 32; i++)
        remainder[i] = values[coarsest][i] - rounded->scale * (float)rounded->codes[i];
    round_group(remainder, &span->remainder);
    span->coarsest = coarsest;
}

static void round_input(const float *input, uint32_t columns, float factor, const float *weights,
                        ghal_cpu_span *spans, size_t span_stride) {
    for (size_t column = 0; column < columns;) {
        ghal_cpu_span *span = spans + column / GHAL_CPU_SPAN * span_stride;
        const size_t overlap = GHAL_CPU_SPAN - ghal_min(columns - column, GHAL_CPU_SPAN);
        float values[8][32];
        if (overlap) {
            memset(span, 0, sizeof *span);
            memset(values, 0, sizeof values);
        }
        ROLLED
        for (size_t group = overlap / 32; group < 8; group++, column += 32) {
            UNROLL
            for (size_t i = 0; i < 32; i += WIDTH) {
                const floats scaled = load_floats(input + column + i) * factor;
                store_floats(values[group] + i,
                             weights ? scaled * load_floats(weights + column + i) : scaled);
            }
            round_group(values[group], &span->groups[group]);
        }
        round_remainder(values, span);
    }
}

#endif
