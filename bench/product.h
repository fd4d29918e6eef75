/* A matrix product whose result can be checked against the host. */
#ifndef BENCH_PRODUCT_H
#define BENCH_PRODUCT_H

#include "session.h"

typedef struct product {
    gpuhal_matmul_desc desc;
    const float *input;
    uint64_t tokens; /* in the buffers: those of `desc`, and more for the check */
} product;

/* Makes an input and an output for `weight`. Unless it is precise, the input has outliers, and
 * each has its negative half a row on. */
gpuhal_status product_prepare(session *s, const gpuhal_weight *weight, uint64_t tokens,
                              bool precise, product *p);

/* Compares a sample of the output with float64, and fails past the bound in ops.h. The error is
 * relative to the size that the product would have without outliers, which would hide it. */
gpuhal_status product_check(session *s, const product *p, double *error);

#endif
