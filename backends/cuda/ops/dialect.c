#include "backends/cuda/ops/table.h"

extern const ghal_blob ghal_cuda_portable_code;

const ghal_dialect ghal_cuda_dialect = {
    .language = GPUHAL_LANGUAGE_CUBIN,
    .kernel_flags = GPUHAL_KERNEL_OVERLAP,
    .code = &ghal_cuda_portable_code,
    .portable = GHAL_PORTABLE_IN_ONE_MODULE,
    .rules = rules,
};
