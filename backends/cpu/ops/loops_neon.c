#define VECTOR_BYTES 16
#define VECTOR_ISA GHAL_ISA_NEON
#define VECTOR_LOOPS ghal_cpu_loops_neon

#include "backends/cpu/ops/vector_loops.h"
