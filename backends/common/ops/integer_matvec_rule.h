/* tuned_matmul, the rule for a dialect that has the kernels of
 * backends/common/ops/integer_matvec.h. Define MATVEC_KERNEL(type's name) and
 * QUANTISE_INPUT_KERNEL, each a ghal_kernel's initialiser, first. */
#include "ops/dialect.h"

#include "backends/common/ops/integer_matvec.h"
#include "platform/numbers.h"

DECLARE_SCALARS(quantise_input, 0)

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
                                    const ghal_tensor *rounded) {
    static const ghal_kernel kernel = QUANTISE_INPUT_KERNEL;
    ghal_launch launch = {.op = op};
    quantise_input_args args = {.columns = input->shape[0], .rows = input->shape[1]};
    GHAL_BIND(&launch, args, input, input, GPUHAL_ACCESS_READ);
    GHAL_BIND(&launch, args, output, rounded, GPUHAL_ACCESS_WRITE);
    uint64_t spans = ghal_divide_up(args.columns / RUN, PORTABLE_THREADS);
    return ghal_launch_line(&launch, &kernel, spans * args.rows * input->shape[2], &args,
                            sizeof args);
}

static gpuhal_status tuned_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    static const ghal_integer_route route = {matvec_for, MATVEC_ROWS, quantised_floats,
                                             quantise_input};
    return matmul->precise ? GHAL_DECLINED : ghal_stepwise_matmul(op, matmul, &route);
}
