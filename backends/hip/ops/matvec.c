#define MATVEC_CODE(name) ghal_hip_matvec_##name##_kernel
#define TILES_FROM GHAL_BEATS_PORTABLE /* the later threshold is measured only on NVIDIA's GPUs */
#include "backends/common/ops/rule.h"

GHAL_DEFINE_RULE(hip_matvec, matmul, takes_matmul, run_matmul)
