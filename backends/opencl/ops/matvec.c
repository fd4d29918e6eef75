#define MATVEC_CODE ghal_opencl_matvec
#include "backends/common/ops/opencl_c/matvec_rule.h"

GHAL_DEFINE_RULE(opencl_matvec, matmul, takes_matmul, run_matmul)
