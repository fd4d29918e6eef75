#include "ops/fusing.h"

static gpuhal_status run_conv_step(const ghal_op *op, const gpuhal_conv_step_desc *desc) {
    const ghal_tensor input = ghal_operand_of(op, &desc->input);
    const ghal_tensor weights = ghal_operand_of(op, &desc->weights);
    const ghal_tensor output = ghal_operand_of(op, &desc->output);
    const uint32_t *shape = output.shape;
    ghal_states states;
    GHAL_TRY(ghal_check_states(op, &desc->states, &states));
    GHAL_REQUIRE_FUSABLE(weights.shape[0] <= STEP_WINDOW && ghal_is_f32(input.type) &&
                         input.strides[1] <= 1 && ghal_is_f32(output.type) &&
                         output.strides[0] == 1);
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 0, &input, &weights, &states.ids, &states.first));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&states.last, 0, &input, &weights, &output));

    conv_step_launch launch = {
        op, .args = {.options = desc->has_silu ? WITH_SILU : 0,
                     .window = weights.shape[0],
                     .channels = shape[0],
                     .tokens = shape[1],
                     .row_count = (uint32_t)ghal_divide_up(shape[1], CONV_TOKENS) * shape[2],
                     .input_s1 = input.strides[0],
                     .input_s2 = input.strides[2]}};
    GHAL_BIND(&launch, input, &input, READ);
    GHAL_BIND_ROWS(&launch, weights, &weights, READ);
    GHAL_BIND_STATES(&launch, &states);
    GHAL_BIND_TENSOR(&launch, output, &output, WRITE);
    return GHAL_LAUNCH_PORTABLE(
        &launch, conv_step, ghal_span_groups(shape[0], PORTABLE_THREADS, launch.args.row_count));
}

GHAL_DEFINE_OP(conv_step, ghal_is_f32, GHAL_USES_STATES(conv_step),
               GHAL_USES(conv_step, READ, input), GHAL_USES(conv_step, READ, weights),
               GHAL_USES(conv_step, WRITE, output))
