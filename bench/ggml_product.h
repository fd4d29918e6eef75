/* The time of ggml_mul_mat on one of ggml's own backends. */
#ifndef BENCH_GGML_PRODUCT_H
#define BENCH_GGML_PRODUCT_H

#include "session.h"

/* Opens libggml and the backends beside it, and starts its CPU for a CPU device, or else its first
 * GPU. They stay for the life of the process, since ggml's backends cannot be unloaded. */
gpuhal_status ggml_product_start(const char *path, gpuhal_device *device);

/* Of one of `copies` products in a graph. NaN without a backend, or for a type that it lacks. */
gpuhal_status ggml_product_time(session *s, const gpuhal_weight_desc *desc, uint64_t tokens,
                                uint64_t copies, double *seconds);

#endif
