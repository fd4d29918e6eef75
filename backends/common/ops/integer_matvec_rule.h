/* takes_matmul and run_matmul, the rule of a dialect that has the kernels of integer_matvec.h.
 * Define MATVEC_KERNEL(type's name) and QUANTISE_INPUT_KERNEL, each a ghal_kernel's initialiser,
 * first. */
#include "ops/matmul.h"

#include "backends/common/ops/integer_matvec.h"
#include "platform/numbers.h"

GHAL_DECLARE_SIGNATURE(quantise_input, 0)

static const ghal_kernel *matvec_for(gpuhal_type type) {
#define MATVEC(NAME, name)                               \
    static const ghal_kernel name = MATVEC_KERNEL(name); \
    if (type == GPUHAL_TYPE_##NAME)                      \
        return &(name);
    INTEGER_TYPES(MATVEC)
    return NULL;
}

static uint32_t quantised_floats(uint32_t columns) {
    return columns / RUN * QUANTISED_RUN_FLOATS;
}

static gpuhal_status quantise_input(const ghal_op *op, const ghal_tensor *input,
                                    const ghal_tensor *quantised) {
    static const ghal_kernel kernel = QUANTISE_INPUT_KERNEL;
    quantise_input_launch launch = {op,
                                    .args = {.columns = input->shape[0], .rows = input->shape[1]}};
    GHAL_BIND_TENSOR(&launch, input, input, READ);
    GHAL_BIND_TENSOR(&launch, output, quantised, WRITE);
    uint64_t spans = ghal_divide_up(input->shape[0] / RUN, PORTABLE_THREADS);
    return GHAL_LAUNCH_LINE(&launch, &kernel, spans * ghal_tensor_rows(input));
}

static bool takes_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    (void)op;
    return !matmul->precise;
}

static gpuhal_status run_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    static const ghal_integer_route route = {matvec_for, MATVEC_ROWS, quantised_floats,
                                             quantise_input};
    return ghal_stepwise_matmul(op, matmul, &route);
}
