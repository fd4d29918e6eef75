/* The kernels as SPIR-V, which the build made from the same source. */
#define DIALECT ghal_level_zero_dialect
#define LANGUAGE GPUHAL_LANGUAGE_SPIRV
#define PORTABLE_CODE ghal_level_zero_portable
#define MATVEC_CODE ghal_level_zero_matvec

#include "backends/common/ops/opencl_c/dialect.h"
