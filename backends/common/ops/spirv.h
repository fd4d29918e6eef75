/* The portable kernels as SPIR-V, for each dialect that takes it. gpuhal_portable_spirv() in
 * cmake/Spirv.cmake embeds them. A module's entry point is "main"; VARIANT is its constant 0. */
#ifndef GHAL_SPIRV_PORTABLE_H
#define GHAL_SPIRV_PORTABLE_H

#include "ops/dialect.h"

#define DECLARE_SPIRV_MODULE(name, decodes) extern const ghal_blob ghal_spirv_##name;
PORTABLE_KERNELS(DECLARE_SPIRV_MODULE)

#define SPIRV_KERNEL(name, decodes) \
    {"portable_" #name, NULL, &ghal_spirv_##name, PORTABLE_THREADS, .takes_codebook = (decodes)},

/* The first fields of a ghal_dialect. */
#define GHAL_PORTABLE_SPIRV                                 \
    .language = GPUHAL_LANGUAGE_SPIRV, .specialises = true, \
    .portable = {PORTABLE_KERNELS(SPIRV_KERNEL)}

#endif
