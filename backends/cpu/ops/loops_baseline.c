#define VECTOR_BYTES 16
#define VECTOR_ISA GHAL_ISA_BASELINE

#include "backends/cpu/ops/float_products.h"
#include "backends/cpu/ops/fusions.h"

static ghal_cpu_multiply find_nothing(gpuhal_type type) {
    (void)type;
    return NULL;
}

const ghal_cpu_loops ghal_cpu_loops_baseline = {multiply_floats, find_nothing, NULL, sum_squares,
                                                apply_gate};
