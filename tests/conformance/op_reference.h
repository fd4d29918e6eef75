/* The formulas of ops.h in float64, sharing nothing with the kernels. */
#ifndef TEST_OP_REFERENCE_H
#define TEST_OP_REFERENCE_H

#include "conformance/op_tensor.h"

/* The first `count` values of a tensor's image from element `first`, in the fixture's memory. */
double *reference_values(const tensor *t, uint64_t first, uint64_t count);

double reference_dot(const double *a, const double *b, uint64_t count);
double reference_activation(gpuhal_activation activation, double x);

enum { REFERENCE_ALIBI = 8 };
double reference_slope(uint64_t head, uint64_t heads);

/* These three work in place. */
void reference_norm(gpuhal_norm_kind kind, double epsilon, double *row, uint64_t count);
void reference_softmax(double *row, uint64_t count);
/* `factors` may be NULL; the rotation's own view is not read. */
void reference_rotate(const gpuhal_rotation *rotation, const tensor *factors, double position,
                      double *head, uint64_t size);

#endif
