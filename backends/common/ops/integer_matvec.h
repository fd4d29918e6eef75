/* What OpenCL's and WebGPU's integer matvecs and the code that launches them agree on.
 *
 * A product has the portable matmul's bindings and scalars, but its input is rounded in runs of
 * 16. With 8 bits an outlier would leave its neighbours none, so a value has two signed bytes: it
 * is its run's scale times (coarse * FINE_STEPS + fine). A rounded row is every run's coarse bytes,
 * then their fine bytes, and then their scales and sums as floats. */
#ifndef GPUHAL_TUNED_INTEGER_MATVEC_H
#define GPUHAL_TUNED_INTEGER_MATVEC_H

#include "kernels/ops/signatures.h"

/* X(NAME, name, weights a block) */
#define INTEGER_TYPES(X) \
    X(Q4_0, q4_0, 32u) X(Q8_0, q8_0, 32u) X(Q4_K, q4_k, 256u) X(Q6_K, q6_k, 256u)

#define RUN 16u
#define FINE_STEPS 254
#define QUANTISED_RUN_FLOATS 10u
#define MATVEC_ROWS 8u /* a workgroup */

#define quantise_input_buffers(B) B(input) B(output)
#define quantise_input_scalars(U, F) U(columns) U(rows) TENSOR(U, input) TENSOR(U, output)

#endif
