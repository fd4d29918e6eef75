#include "ops/dialect.h"

#include "ops/operands.h"
#include "platform/error.h"

_Static_assert(GPUHAL_MAX_HADAMARD_SIZE == HADAMARD_SPAN, "the kernel's limit is the API's");

static gpuhal_status run_hadamard(const ghal_op *op, const gpuhal_hadamard_desc *desc) {
    ghal_tensor input;
    ghal_tensor output;
    GHAL_TRY(ghal_tensor_required(op->device, &desc->input, "input", GPUHAL_TYPE_F32, 2, &input));
    GHAL_TRY(
        ghal_tensor_required(op->device, &desc->output, "output", GPUHAL_TYPE_F32, 2, &output));
    const uint32_t size = input.shape[0];
    GHAL_REQUIRE(size && !(size & (size - 1)), "input has rows of %u, which is no power of two",
                 size);
    if (size > HADAMARD_SPAN)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "input has rows of %u; the most is %u", size,
                         HADAMARD_SPAN);
    GHAL_TRY(ghal_tensor_check_like(&output, &input));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 1, &input));
    if (!input.span)
        return GPUHAL_OK;

    hadamard_launch launch = {op, .args = {.columns = size, .row_count = input.shape[1]}};
    GHAL_BIND_ROWS(&launch, input, &input, READ);
    GHAL_BIND_ROWS(&launch, output, &output, WRITE);
    GHAL_TRY_TUNED(op, hadamard, &launch);
    return GHAL_LAUNCH_PORTABLE(&launch, hadamard,
                                ghal_divide_up(input.shape[1], HADAMARD_SPAN / size));
}

GHAL_DEFINE_OP(hadamard, ghal_is_f32, GHAL_USES(hadamard, READ, input),
               GHAL_USES(hadamard, WRITE, output))
