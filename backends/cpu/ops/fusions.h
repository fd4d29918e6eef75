/* The norm's sum and the gate's activation, for any vector width. */
#ifndef GHAL_CPU_FUSIONS_H
#define GHAL_CPU_FUSIONS_H

#include "backends/cpu/ops/loops.h"
#include "codec/simd/vector.h"

static float sum_squares(const float *input, uint32_t columns) {
    floats totals[4] = {0};
    size_t at = 0;
    for (const size_t step = (size_t)4 * WIDTH; at + step <= columns; at += step) {
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            floats values = load_floats(input + at + i * WIDTH);
            totals[i] += values * values;
        }
    }
    float sum = sum_of((totals[0] + totals[1]) + (totals[2] + totals[3]));
    for (; at < columns; at++)
        sum += input[at] * input[at];
    return sum;
}

INLINE floats choose(ints condition, float value, floats otherwise) {
    return (floats)((condition & (ints)((floats){0} + value)) | (~condition & (ints)otherwise));
}

/* e^x = 2^n * e^r, with r within ln(2) / 2 of zero. Infinite from 88.4 on, and zero below -80. */
INLINE floats exponential(floats x) {
    const ints is_tiny = x < -80.0f;
    x = choose(x > 89.0f, 89, choose(is_tiny, -80, x));
    const floats shifted = x * 1.44269504f + 0x1.8p23f; /* leaves n in the low bits */
    const floats n = shifted - 0x1.8p23f;
    const floats r = x - n * 0.693359375f + n * 2.12194440e-4f;
    floats series = r * (1.0f / 720) + 1.0f / 120;
    series = (((series * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f) * r;
    return ((series + 1.0f) * r + 1.0f) * (floats)((((ints)shifted + 127) & 255 & ~is_tiny) << 23);
}

/* Both activations are x * sigmoid(something), since 1 + tanh(y) = 2 * sigmoid(2y). */
static void apply_gate(float *values, const float *gates, uint32_t count, bool gelu) {
    for (size_t at = 0; at < count; at += WIDTH) {
        floats x = load_floats(gates + at);
        floats inner = gelu ? 1.59576912f * (x + 0.044715f * x * x * x) : x;
        store_floats(values + at, load_floats(values + at) * (x / (1.0f + exponential(-inner))));
    }
}

#endif
