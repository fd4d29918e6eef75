/* A matrix product whose result can be checked against the host. */
#ifndef BENCH_PRODUCT_H
#define BENCH_PRODUCT_H

#include "session.h"

typedef struct product {
    gpuhal_matmul_desc desc;
    const float *input;
} product;

/* Makes an output for `weight`, and uploads `input`, which is NULL if it could not be allocated. */
gpuhal_status product_prepare(session *s, const gpuhal_weight *weight, const float *input,
                              uint64_t tokens, bool precise, product *p);

/* Compares a sample of the output with float64, and fails past the bound in ops.h. */
gpuhal_status product_check(session *s, const product *p, double *error);

#endif
