#include "backends/cuda/ops/table.h"

#define PORTABLE_CODE(name) ghal_cuda_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

const ghal_dialect ghal_cuda_dialect = {
    .language = GPUHAL_LANGUAGE_CUBIN,
    .kernel_flags = GPUHAL_KERNEL_OVERLAP,
    .portable = {PORTABLE_KERNELS(GHAL_PORTABLE_ON_GPU)},
    .rules = rules,
};
