#define VECTOR_BYTES 32
#define VECTOR_ISA GHAL_ISA_AVX2
#define VECTOR_LOOPS ghal_cpu_loops_avx2

#include "backends/cpu/ops/vector_loops.h"
