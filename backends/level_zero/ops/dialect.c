/* The kernels as SPIR-V, which the build made from the same source. */
#include "backends/level_zero/ops/table.h"

extern const ghal_blob ghal_level_zero_portable;

const ghal_dialect ghal_level_zero_dialect = {
    .language = GPUHAL_LANGUAGE_SPIRV,
    .kernel_flags = GPUHAL_KERNEL_OFFSETS,
    .code = &ghal_level_zero_portable,
    .portable = GHAL_PORTABLE_IN_ONE_MODULE,
    .rules = rules,
};
