#define VECTOR_BYTES 64
#define VECTOR_ISA GHAL_ISA_AVX512
#define VECTOR_LOOPS ghal_cpu_loops_avx512

#include "backends/cpu/ops/vector_loops.h"
