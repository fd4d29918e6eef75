/* Results in float64, and how far a device's are from them. */
#ifndef CLI_REFERENCE_H
#define CLI_REFERENCE_H

#include <stdint.h>

/* The relative L2 errors that ops.h allows. */
#define CLI_MATMUL_BOUND 1e-2
#define CLI_ATTENTION_BOUND 2e-3
#define CLI_PRECISE_BOUND 1e-5

double cli_reference_dot(const float *a, const float *b, uint64_t count);

/* One head of `size` over `count` positions, whose keys and values are `stride` floats apart. The
 * scores must be small, since their maximum does not come off first. */
void cli_reference_attention(const float *query, const float *keys, const float *values,
                             uint64_t size, uint64_t stride, uint64_t count, double *output);

/* Sums up a relative L2 error, from zeros. */
typedef struct cli_error_sum {
    double errors, squares;
} cli_error_sum;

void cli_error_add(cli_error_sum *sum, double found, double expected);
double cli_relative_error(const cli_error_sum *sum);

#endif
