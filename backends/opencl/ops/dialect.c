/* The kernels as source, which the device's driver compiles on first use. */
#include "backends/opencl/ops/table.h"

extern const ghal_blob ghal_opencl_portable;

const ghal_dialect ghal_opencl_dialect = {
    .language = GPUHAL_LANGUAGE_OPENCL_C,
    .kernel_flags = GPUHAL_KERNEL_OFFSETS,
    .code = &ghal_opencl_portable,
    .portable = GHAL_PORTABLE_IN_ONE_MODULE,
    .rules = rules,
};
