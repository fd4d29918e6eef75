#define VECTOR_BYTES 16
#define VECTOR_ISA GHAL_ISA_DOTPROD
#define VECTOR_LOOPS ghal_cpu_loops_dotprod

#include "backends/cpu/ops/vector_loops.h"
