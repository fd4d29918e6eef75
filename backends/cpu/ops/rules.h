/* The host dialect's rules for the kernels in backends/cpu/ops. */
#ifndef GHAL_HOST_TUNED_H
#define GHAL_HOST_TUNED_H

#include "ops/dialect.h"

gpuhal_status ghal_tuned_cpu_matmul(const ghal_op *op, const ghal_matmul *matmul);
gpuhal_status ghal_tuned_cpu_attention(const ghal_op *op, const ghal_attention *attention);

extern const ghal_kernel ghal_cpu_attention_kernel;

#endif
