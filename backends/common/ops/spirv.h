/* The portable kernels as SPIR-V, for each dialect that takes it. VARIANT is its constant 0. */
#ifndef GHAL_SPIRV_PORTABLE_H
#define GHAL_SPIRV_PORTABLE_H

#include "ops/dialect.h"

#define PORTABLE_CODE(name) ghal_spirv_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

#define SPIRV_KERNEL(name, decodes) GHAL_PORTABLE_ENTRY(name, PORTABLE_THREADS, decodes)

/* The first fields of a ghal_dialect. */
#define GHAL_PORTABLE_SPIRV                                 \
    .language = GPUHAL_LANGUAGE_SPIRV, .specialises = true, \
    .portable = {PORTABLE_KERNELS(SPIRV_KERNEL)}

#endif
