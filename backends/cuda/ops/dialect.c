#include "backends/cuda/ops/rules.h"

extern const ghal_blob ghal_cuda_portable_code;

/* An application's own backend may take this dialect and bind more strictly than CUDA does. */
static bool binds_freely(const ghal_op *op) {
    return op->info->binding_alignment <= sizeof(float) &&
           op->info->max_bindings == GPUHAL_MAX_BINDINGS;
}

static gpuhal_status route_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    bool suits = binds_freely(op) && ghal_input_loads_wide(matmul) &&
                 (!matmul->gate || ghal_weight_loads_wide(matmul->gate));
    for (uint32_t i = 0; i < matmul->product_count; i++)
        suits = suits && ghal_weight_loads_wide(matmul->products[i].weight);
    if (!suits)
        return GHAL_DECLINED;
    gpuhal_status status = ghal_cuda_matmul(op, matmul);
    return status == GHAL_DECLINED ? ghal_cuda_matvec(op, matmul) : status;
}

const ghal_dialect ghal_cuda_dialect = {
    .language = GPUHAL_LANGUAGE_CUBIN,
    .kernel_flags = GPUHAL_KERNEL_OVERLAP,
    .code = &ghal_cuda_portable_code,
    .portable = GHAL_PORTABLE_IN_ONE_MODULE,
    .matmul = route_matmul,
    .attention = ghal_cuda_attention,
};
