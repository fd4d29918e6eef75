/* Holding a sample of a timed op's output to its bound. */
#ifndef BENCH_CHECK_H
#define BENCH_CHECK_H

#include "bench.h"
#include "common/reference.h"

/* Spreads `samples` indices evenly from the first of `count` to the last. */
static inline uint64_t check_spread(uint64_t index, uint64_t samples, uint64_t count) {
    return samples > 1 ? index * (count - 1) / (samples - 1) : 0;
}

/* Fails if the error is over `bound`. */
static inline gpuhal_status check_error(const cli_error_sum *sum, double bound, double *error) {
    *error = cli_relative_error(sum);
    if (*error <= bound)
        return GPUHAL_OK;
    return gpuhal_fail(GPUHAL_ERROR_BACKEND,
                       "the result's relative error against the host is %.3g, over %.3g", *error,
                       bound);
}

#endif
