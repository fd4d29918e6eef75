/* What the integer matvec and the code that launches it agree on.
 *
 * The input is rounded to 16 bits, since with 8 an outlier would leave its neighbours none. Each
 * run of 16 columns has a scale, and two runs are a piece. A piece is 16 bytes in each of five
 * planes: two of each run's values, and one of the runs' scales and sums. A quantised row is such
 * planes for ROW_THREADS pieces at a time, so that neighbouring threads read neighbouring bytes. */
#ifndef GPUHAL_INTEGER_MATVEC_SIGNATURE_H
#define GPUHAL_INTEGER_MATVEC_SIGNATURE_H

#include "kernels/ops/signatures.h"

#define RUN_COLUMNS 16u
#define PIECE_COLUMNS 32u
#define INPUT_PLANES 5u
#define ROW_THREADS 32u
#define THREAD_ROWS 2u
#define MATVEC_ROWS (PORTABLE_THREADS / ROW_THREADS * THREAD_ROWS) /* a workgroup */

/* In words. */
#define PLANE_STRIDE (ROW_THREADS * 4u)
#define PIECE_AT(piece) \
    ((piece) / ROW_THREADS * INPUT_PLANES * PLANE_STRIDE + (piece) % ROW_THREADS * 4u)

#define integer_matvec_buffers(B) matmul_buffers(B)
#define integer_matvec_scalars(U, F) matmul_scalars(U, F)

#define quantise_input_buffers(B) B(input) B(output)
#define quantise_input_scalars(U, F) U(pieces) U(rows) TENSOR(U, input) TENSOR(U, output)

#endif
