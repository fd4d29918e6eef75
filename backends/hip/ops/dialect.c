#include "backends/hip/ops/table.h"

#define PORTABLE_CODE(name) ghal_hip_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

const ghal_dialect ghal_hip_dialect = {
    .language = GPUHAL_LANGUAGE_HSACO,
    .portable = {PORTABLE_KERNELS(GHAL_PORTABLE_ON_GPU)},
    .rules = rules,
};
