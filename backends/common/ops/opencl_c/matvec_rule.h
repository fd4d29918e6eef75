/* The integer matvec's rule for the kernels written in OpenCL C, in whichever form they are
 * embedded. Define the blob MATVEC_CODE first. */
#include "ops/launch.h"

extern const ghal_blob MATVEC_CODE;

#define MATVEC_KERNEL(name) \
    { "opencl_matvec_" #name, NULL, &MATVEC_CODE, PORTABLE_THREADS }
#define QUANTISE_INPUT_KERNEL \
    { "opencl_quantise_input", NULL, &MATVEC_CODE, PORTABLE_THREADS }
#include "backends/common/ops/integer_matvec_rule.h"
