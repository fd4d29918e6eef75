#include "ops/fusing.h"

static gpuhal_status run_gated_norm(const ghal_op *op, const gpuhal_gated_norm_desc *desc) {
    const ghal_tensor input = ghal_operand_of(op, &desc->norm.input);
    const ghal_tensor weight = ghal_operand_of(op, &desc->norm.weight);
    const ghal_tensor gate = ghal_operand_of(op, &desc->gate);
    const ghal_tensor output = ghal_operand_of(op, &desc->norm.output);
    GHAL_REQUIRE_FUSABLE(input.shape[0] <= STORED_HEAD_SIZE && ghal_is_packed_f32(&input) &&
                         ghal_is_packed_f32(&gate) && ghal_is_packed_f32(&output));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 2, &input, &gate, &weight));

    gated_norm_launch launch = {op,
                                .args = {.columns = input.shape[0], .epsilon = desc->norm.epsilon}};
    GHAL_BIND(&launch, input, &input, READ);
    GHAL_BIND(&launch, weight, &weight, READ);
    GHAL_BIND(&launch, gate, &gate, READ);
    GHAL_BIND(&launch, output, &output, WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, gated_norm, ghal_tensor_rows(&input));
}

GHAL_DEFINE_OP(gated_norm, ghal_is_f32, GHAL_USES(gated_norm, READ, norm.input),
               GHAL_USES(gated_norm, READ, norm.weight), GHAL_USES(gated_norm, READ, gate),
               GHAL_USES(gated_norm, WRITE, norm.output))
