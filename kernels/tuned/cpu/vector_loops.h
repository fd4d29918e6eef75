/* One vector instruction set's table of loops, under the name that VECTOR_LOOPS gives. */
#ifndef GHAL_CPU_VECTOR_LOOPS_H
#define GHAL_CPU_VECTOR_LOOPS_H

#include "kernels/tuned/cpu/attend.h"
#include "kernels/tuned/cpu/float_products.h"
#include "kernels/tuned/cpu/fusions.h"
#include "kernels/tuned/cpu/integer_products.h"
#include "kernels/tuned/cpu/round_input.h"

const ghal_cpu_loops VECTOR_LOOPS = {multiply_floats, find_integer_product, round_input,
                                     sum_squares,     apply_gate,           attend};

#endif
