/* The kernels as source, which the device's driver compiles on first use. */
#include "backends/opencl/ops/table.h"

#define PORTABLE_CODE(name) ghal_opencl_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

const ghal_dialect ghal_opencl_dialect = {
    .language = GPUHAL_LANGUAGE_OPENCL_C,
    .kernel_flags = GPUHAL_KERNEL_OFFSETS,
    .portable = {PORTABLE_KERNELS(GHAL_PORTABLE_ON_GPU)},
    .rules = rules,
};
