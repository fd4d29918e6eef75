/* The dialect of the kernels written in OpenCL C, for whichever form they are embedded in. Define
 * DIALECT, its LANGUAGE, and the blobs PORTABLE_CODE and MATVEC_CODE; then include this. */
#include "ops/dialect.h"

extern const ghal_blob PORTABLE_CODE;
extern const ghal_blob MATVEC_CODE;

#define MATVEC_KERNEL(name) \
    { "opencl_matvec_" #name, NULL, &MATVEC_CODE, PORTABLE_THREADS }
#define QUANTISE_INPUT_KERNEL \
    { "opencl_quantise_input", NULL, &MATVEC_CODE, PORTABLE_THREADS }
#include "backends/common/ops/integer_matvec_rule.h"

const ghal_dialect DIALECT = {
    .language = LANGUAGE,
    .kernel_flags = GPUHAL_KERNEL_OFFSETS,
    .code = &PORTABLE_CODE,
    .portable = GHAL_PORTABLE_IN_ONE_MODULE,
    .matmul = tuned_matmul,
};
