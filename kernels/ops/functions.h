/* Functions that kernels compute alike on every device. Include common.h first. */
#ifndef GPUHAL_OPS_FUNCTIONS_H
#define GPUHAL_OPS_FUNCTIONS_H

FORMAT_FUNCTION float logistic(float x) {
    return 1.0f / (1.0f + float_exp(-x));
}

/* Some drivers' tanh comes of two exponentials, which cancel near zero. */
FORMAT_FUNCTION float close_tanh(float x) {
    float square = x * x;
    float tail = 2.0f / 15.0f - square * (17.0f / 315.0f);
    return square < 0.0625f ? x * (1.0f - square * (1.0f / 3.0f - square * tail)) : float_tanh(x);
}

/* The normal distribution's share below x, within 1e-7: Abramowitz and Stegun, 26.2.17. */
FORMAT_FUNCTION float normal_below(float x) {
    float t = 1.0f / (1.0f + 0.2316419f * float_abs(x));
    float series = 1.781477937f + t * (-1.821255978f + t * 1.330274429f);
    float beyond = 0.3989422804f * float_exp(-0.5f * x * x) * t *
                   (0.319381530f + t * (-0.356563782f + t * series));
    return x < 0.0f ? beyond : 1.0f - beyond;
}

/* log(1 + e) is 2 atanh(e / (2 + e)), whose series loses no digits of a small e. */
FORMAT_FUNCTION float softplus(float x) {
    float e = float_exp(-float_abs(x));
    float z = e / (2.0f + e);
    float s = z * z;
    float tail = 1.0f / 7.0f + s * (1.0f / 9.0f + s * (1.0f / 11.0f + s * (1.0f / 13.0f)));
    return (x < 0.0f ? 0.0f : x) + 2.0f * z * (1.0f + s * (1.0f / 3.0f + s * (0.2f + s * tail)));
}

/* e^x - 1 - x cancels near zero, where its series does not. */
FORMAT_FUNCTION float xielu(float x, float above, float below) {
    float tail = 1.0f / 24.0f + x * (1.0f / 120.0f + x * (1.0f / 720.0f));
    float curve =
        x < -0.25f ? float_exp(x) - 1.0f - x : x * x * (0.5f + x * (1.0f / 6.0f + x * tail));
    return 0.5f * x + (x > 0.0f ? above * x * x : below * curve);
}

/* What an RMS norm, and an L2 norm, multiply a row by. */
FORMAT_FUNCTION float rms_factor(float squares, u32 count, float epsilon) {
    float divisor = float_sqrt(squares / int_to_float(count) + epsilon);
    return divisor == 0.0f ? 0.0f : 1.0f / divisor;
}

FORMAT_FUNCTION float length_factor(float squares, float epsilon) {
    float divisor = float_max(float_sqrt(squares), epsilon);
    return divisor == 0.0f ? 0.0f : 1.0f / divisor;
}

/* A NaN stays one. */
FORMAT_FUNCTION float held_within(float x, float low, float high) {
    return x > high ? high : x < low ? low : x;
}

FORMAT_FUNCTION float clamped_swiglu(float a, float b, float alpha, float limit) {
    float x = a > limit ? limit : a;
    return x * logistic(alpha * x) * (held_within(b, -limit, limit) + 1.0f);
}

#endif
