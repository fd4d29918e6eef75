/* The kernels as SPIR-V, which the build made from the same source. */
#include "backends/level_zero/ops/table.h"

#define PORTABLE_CODE(name) ghal_level_zero_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

const ghal_dialect ghal_level_zero_dialect = {
    .language = GPUHAL_LANGUAGE_SPIRV,
    .kernel_flags = GPUHAL_KERNEL_OFFSETS,
    .portable = {PORTABLE_KERNELS(GHAL_PORTABLE_ON_GPU)},
    .rules = rules,
};
