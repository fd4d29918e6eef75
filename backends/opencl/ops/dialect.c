/* The kernels as source, which the device's driver compiles on first use. */
#define DIALECT ghal_opencl_dialect
#define LANGUAGE GPUHAL_LANGUAGE_OPENCL_C
#define PORTABLE_CODE ghal_opencl_portable
#define MATVEC_CODE ghal_opencl_matvec

#include "backends/common/ops/opencl_c/dialect.h"
