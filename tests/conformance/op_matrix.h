/* Random weights on the device, with their values on the host. */
#ifndef TEST_OP_MATRIX_H
#define TEST_OP_MATRIX_H

#include "conformance/op_tensor.h"

typedef enum placement {
    OWN_BUFFER,
    REPACKED,   /* GPUHAL_LAYOUT_OPTIMAL */
    BUFFER_END, /* in the caller's buffer, from byte 16 up to its very end */
} placement;

/* The rows repeat after `period`, a prime, which keeps a large matrix and its reference cheap. */
typedef struct matrix {
    gpuhal_weight *weight;
    uint64_t columns;
    uint64_t period;
    const float *values;
    const float *expert_scales; /* which have yet to multiply them, or NULL */
} matrix;

/* `dimensions` is [columns, rows] or [columns, rows, experts]. */
matrix matrix_random(fixture *f, gpuhal_type type, shape dimensions, placement place);

/* The same, with a scale for each expert unless they are NULL. They must outlive it. */
matrix matrix_scaled(fixture *f, gpuhal_type type, shape dimensions, placement place,
                     const float *expert_scales);

/* As matrix_random, but the second half of each row repeats the first. */
matrix matrix_repeating(fixture *f, gpuhal_type type, shape dimensions, placement place);

/* Quantises [columns, rows] of `values`, to F16, Q8_0 or Q4_0. */
matrix matrix_quantised(fixture *f, gpuhal_type type, shape dimensions, placement place,
                        const float *values);

/* As matrix_random, after `change` has had each block, with its first column and `amount`. */
matrix matrix_changed(fixture *f, gpuhal_type type, shape dimensions,
                      void (*change)(gpuhal_type type, void *block, uint64_t column, int amount),
                      int amount);

/* `row` counts through the whole stack. */
const float *matrix_row(const matrix *m, uint64_t row);

/* Some whole number of blocks that no wider unit divides. */
uint64_t ragged_columns(gpuhal_type type);

#endif
