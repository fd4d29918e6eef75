#include "common/reference.h"

#include <math.h>

double cli_reference_dot(const float *a, const float *b, uint64_t count) {
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

void cli_reference_attention(const float *query, const float *keys, const float *values,
                             uint64_t size, uint64_t stride, uint64_t count, double *output) {
    double total = 0;
    for (uint64_t i = 0; i < size; i++)
        output[i] = 0;
    for (uint64_t at = 0; at < count * stride; at += stride) {
        double weight = exp(cli_reference_dot(query, keys + at, size) / sqrt((double)size));
        total += weight;
        for (uint64_t i = 0; i < size; i++)
            output[i] += weight * values[at + i];
    }
    for (uint64_t i = 0; i < size; i++)
        output[i] /= total;
}

void cli_error_add(cli_error_sum *sum, double found, double expected) {
    sum->errors += (found - expected) * (found - expected);
    sum->squares += expected * expected;
}

double cli_relative_error(const cli_error_sum *sum) {
    return sum->errors == 0 ? 0 : sqrt(sum->errors / sum->squares);
}
