#include "conformance/op_reference.h"

#include <math.h>

double *reference_values(const tensor *t, uint64_t first, uint64_t count) {
    double *values = fixture_allocate(t->fixture, count * sizeof *values);
    for (uint64_t i = 0; i < count; i++)
        values[i] = tensor_get(t, first + i);
    return values;
}

double reference_dot(const double *a, const double *b, uint64_t count) {
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

double reference_slope(uint64_t head, uint64_t heads) {
    const double power = exp2(floor(log2((double)heads)));
    const double steps = (double)head < power ? (double)head + 1 : (double)head - power + 0.5;
    return exp2(-REFERENCE_ALIBI * steps / power);
}

double reference_activation(gpuhal_activation activation, double x) {
    if (activation == GPUHAL_ACTIVATION_SILU)
        return x / (1 + exp(-x));
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

void reference_norm(gpuhal_norm_kind kind, double epsilon, double *row, uint64_t count) {
    if (kind == GPUHAL_NORM_LAYER) {
        double sum = 0;
        for (uint64_t i = 0; i < count; i++)
            sum += row[i];
        for (uint64_t i = 0; i < count; i++)
            row[i] -= sum / (double)count;
    }
    const double squares = reference_dot(row, row, count);
    const double deviation = kind == GPUHAL_NORM_L2 ? fmax(sqrt(squares), epsilon)
                                                    : sqrt(squares / (double)count + epsilon);
    for (uint64_t i = 0; i < count; i++)
        row[i] = deviation == 0 ? 0 : row[i] / deviation;
}

void reference_softmax(double *row, uint64_t count) {
    double largest = -INFINITY;
    for (uint64_t i = 0; i < count; i++)
        largest = fmax(largest, row[i]);
    double sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        row[i] = isinf(largest) ? 0 : exp(row[i] - largest);
        sum += row[i];
    }
    for (uint64_t i = 0; sum > 0 && i < count; i++)
        row[i] /= sum;
}

void reference_rotate(const gpuhal_rotation *rotation, const tensor *factors, double position,
                      double *head, uint64_t size) {
    uint64_t pairs = (rotation->dimensions ? rotation->dimensions : size) / 2;
    double base = rotation->base != 0 ? rotation->base : 10000;
    double scale = rotation->position_scale != 0 ? rotation->position_scale : 1;
    bool neox = rotation->style == GPUHAL_ROPE_NEOX;
    for (uint64_t i = 0; i < pairs; i++) {
        double angle = position * scale * pow(base, -(double)i / (double)pairs);
        if (factors)
            angle /= tensor_get(factors, i);
        double *first = head + (neox ? i : 2 * i);
        double *second = first + (neox ? pairs : 1);
        double x = *first;
        *first = x * cos(angle) - *second * sin(angle);
        *second = x * sin(angle) + *second * cos(angle);
    }
}
