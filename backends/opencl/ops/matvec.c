#define MATVEC_CODE(name) ghal_opencl_matvec_##name##_kernel
#define TILES_FROM GHAL_BEATS_INTEGERS
#include "backends/common/ops/rule.h"

GHAL_DEFINE_RULE(opencl_matvec, matmul, takes_matmul, run_matmul)
