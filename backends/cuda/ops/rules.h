/* What the rules of CUDA's tuned kernels share. */
#ifndef GHAL_CUDA_RULES_H
#define GHAL_CUDA_RULES_H

#include "ops/matmul.h"

#include "backends/cuda/ops/interface.h"
#include "codec/unpackers.h"

enum {
    MAX_GRID = 65535,       /* on the second and third axes */
    RESERVED_SHARED = 1024, /* the shared memory that CUDA keeps for each thread block */
};

/* A tensor from its first element, as the tuned kernels take them. */
static inline gpuhal_binding ghal_cuda_binding(const ghal_tensor *tensor, gpuhal_access access) {
    return (gpuhal_binding){tensor->buffer, tensor->offset, tensor->span, access};
}

/* `weight` is one segment, or NULL. */
static inline gpuhal_binding ghal_cuda_weight_binding(const ghal_matmul *matmul,
                                                      const gpuhal_weight_info *weight) {
    if (!weight)
        return (gpuhal_binding){0};
    const uint64_t skipped = ghal_part_offset(matmul, weight);
    return (gpuhal_binding){weight->segments->buffer, weight->segments->offset + skipped,
                            ghal_wide_span(weight) - skipped, GPUHAL_ACCESS_READ};
}

/* Tiles pay only with two tokens for each expert. */
static inline bool ghal_cuda_can_tile(const ghal_matmul *matmul) {
    return !matmul->ids.buffer ||
           (uint64_t)matmul->tokens * matmul->slots >= 2 * matmul->products[0].weight->shape[2];
}

/* An application's own backend may take this dialect and bind more strictly than CUDA does. */
static inline bool ghal_cuda_can_bind(const ghal_op *op, const ghal_matmul *matmul) {
    bool can = op->info->binding_alignment <= sizeof(float) &&
               op->info->max_bindings == GPUHAL_MAX_BINDINGS && ghal_input_loads_wide(matmul) &&
               (!matmul->gate || ghal_weight_loads_wide(matmul->gate));
    for (uint32_t i = 0; i < matmul->product_count; i++)
        can = can && ghal_weight_loads_wide(matmul->products[i].weight);
    return can;
}

#endif
