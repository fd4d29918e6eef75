#include "ops/dialect.h"

#include "platform/error.h"

enum { MOST_TERMS = 4096 };

static gpuhal_status run_weighted_sum(const ghal_op *op, const gpuhal_weighted_sum_desc *desc) {
    const gpuhal_device *device = op->device;
    ghal_tensor input;
    ghal_tensor weights;
    ghal_tensor addend;
    ghal_tensor output;
    GHAL_TRY(ghal_tensor_required(device, &desc->input, "input", GPUHAL_TYPE_F32, 3, &input));
    GHAL_TRY(ghal_tensor_optional(device, &desc->weights, "weights", GPUHAL_TYPE_F32, 2, &weights));
    GHAL_TRY(ghal_tensor_optional(device, &desc->addend, "addend", GPUHAL_TYPE_F32, 2, &addend));
    GHAL_TRY(ghal_tensor_required(device, &desc->output, "output", GPUHAL_TYPE_F32, 2, &output));
    const uint32_t *shape = input.shape;
    GHAL_REQUIRE(shape[1], "input has no slots");
    if (shape[1] > MOST_TERMS)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "input has %u slots; the most is %d", shape[1],
                         MOST_TERMS);
    GHAL_TRY(ghal_tensor_check_shape(&weights, shape[1], shape[2], 1));
    GHAL_TRY(ghal_tensor_check_shape(&output, shape[0], shape[2], 1));
    GHAL_TRY(ghal_tensor_check_like(&addend, &output));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 1, &addend, &input, &weights));
    if (!output.span)
        return GPUHAL_OK;

    weighted_sum_launch launch = {op, .args = {.options = (weights.buffer ? WITH_WEIGHT : 0) |
                                                          (addend.buffer ? WITH_RESIDUAL : 0),
                                               .columns = shape[0],
                                               .slots = shape[1],
                                               .row_count = shape[2]}};
    GHAL_BIND_TENSOR(&launch, input, &input, READ);
    GHAL_BIND_ROWS(&launch, weights, &weights, READ);
    GHAL_BIND_ROWS(&launch, addend, &addend, READ);
    GHAL_BIND_ROWS(&launch, output, &output, WRITE);
    GHAL_TRY_TUNED(op, weighted_sum, &launch);
    const uint64_t runs = ghal_divide_up(shape[0], SUM_RUN(op->dialect->portable->threads));
    return GHAL_LAUNCH_PORTABLE(&launch, weighted_sum,
                                ghal_span_groups((uint32_t)runs, PORTABLE_THREADS, shape[2]));
}

GHAL_DEFINE_OP(weighted_sum, ghal_is_f32, GHAL_USES(weighted_sum, READ, input),
               GHAL_USES(weighted_sum, READ, weights), GHAL_USES(weighted_sum, READ, addend),
               GHAL_USES(weighted_sum, WRITE, output))
