#define MATVEC_CODE ghal_level_zero_matvec
#include "backends/common/ops/opencl_c/matvec_rule.h"

GHAL_DEFINE_RULE(level_zero_matvec, matmul, takes_matmul, run_matmul)
