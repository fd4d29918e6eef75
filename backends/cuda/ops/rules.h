/* The rules that pick tuned CUDA kernels. Each may return GHAL_DECLINED. */
#ifndef GHAL_CUDA_RULES_H
#define GHAL_CUDA_RULES_H

#include "ops/rules.h"

#include "backends/cuda/ops/interface.h"

/* Binds a tensor from its first element, as the tuned kernels take them. */
static inline void ghal_cuda_bind(ghal_launch *launch, const ghal_tensor *tensor,
                                  gpuhal_access access) {
    launch->bindings[launch->binding_count++] =
        (gpuhal_binding){tensor->buffer, tensor->offset, tensor->span, access};
}

/* `weight` is one segment, or NULL. */
static inline void ghal_cuda_bind_weight(ghal_launch *launch, const ghal_matmul *matmul,
                                         const gpuhal_weight_info *weight) {
    gpuhal_binding binding = {0};
    if (weight) {
        const uint64_t skipped = ghal_part_offset(matmul, weight);
        binding = (gpuhal_binding){weight->segments->buffer, weight->segments->offset + skipped,
                                   ghal_wide_span(weight) - skipped, GPUHAL_ACCESS_READ};
    }
    launch->bindings[launch->binding_count++] = binding;
}

enum { MAX_GRID = 65535 }; /* on the second and third axes */

gpuhal_status ghal_cuda_matvec(const ghal_op *op, const ghal_matmul *matmul);
gpuhal_status ghal_cuda_matmul(const ghal_op *op, const ghal_matmul *matmul);
gpuhal_status ghal_cuda_attention(const ghal_op *op, const ghal_attention *attention);

#endif
