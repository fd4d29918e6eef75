#include "backends/metal/ops/table.h"

#define PORTABLE_CODE(name) ghal_metal_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

const ghal_dialect ghal_metal_dialect = {
    .language = GPUHAL_LANGUAGE_METAL,
    .portable = {PORTABLE_KERNELS(GHAL_PORTABLE_ON_GPU)},
    .rules = rules,
};
