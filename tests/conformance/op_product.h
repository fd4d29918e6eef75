/* Builds one matmul from a description, runs it, and checks every output against float64. */
#ifndef TEST_OP_PRODUCT_H
#define TEST_OP_PRODUCT_H

#include "conformance/op_matrix.h"

enum {
    FUSE_BIAS = 1 << 0,
    FUSE_RESIDUAL = 1 << 1,
    FUSE_RESIDUAL_IN_PLACE = 1 << 2,
    FUSE_NORM = 1 << 3,
    FUSE_SILU_GATE = 1 << 4,
    FUSE_GELU_GATE = 1 << 5,
};

typedef struct product {
    const matrix *weight;
    uint64_t tokens;
    unsigned fusions;
    const matrix *gate; /* used with a gate's flag */
    const matrix *also[2];
    bool precise;
    spacing gaps;
    const float *input; /* default: random, with this deviation, or 1 */
    float deviation;
    bool zero_token; /* the first token's input is all zeros */
    bool no_epsilon; /* in the norm */

    /* For a stack of experts. */
    uint64_t slots;
    bool input_per_slot;
    const int32_t *ids; /* default: random, valid ones */

    double bound; /* default: the library's promise */
} product;

/* Returns the first output. */
const tensor *check_product(fixture *f, const product *p);

/* The same, both precise and not. */
void check_product_both_ways(fixture *f, product p);

#endif
