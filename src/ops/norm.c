#include "ops/dialect.h"

#include "ops/parts.h"
#include "platform/error.h"

gpuhal_status ghal_launch_norm(const ghal_op *op, gpuhal_norm_kind kind, float epsilon,
                               const ghal_tensor *input, const ghal_tensor *weight,
                               const ghal_tensor *bias, const ghal_tensor *output,
                               const ghal_tensor *summaries) {
    ghal_launch launch = {.op = op};
    norm_args args = {.options = (kind == GPUHAL_NORM_LAYER ? WITH_MEAN : 0) |
                                 (weight->buffer ? WITH_WEIGHT : 0) |
                                 (bias->buffer ? WITH_BIAS : 0),
                      .columns = input->shape[0],
                      .rows = input->shape[1],
                      .parts = ghal_parts_of(input),
                      .epsilon = epsilon};
    GHAL_BIND(&launch, args, input, input, GPUHAL_ACCESS_READ);
    args.weight_at = ghal_bind(&launch, weight, GPUHAL_ACCESS_READ);
    args.bias_at = ghal_bind(&launch, bias, GPUHAL_ACCESS_READ);
    GHAL_BIND(&launch, args, output, output, GPUHAL_ACCESS_WRITE);
    args.summaries_at = ghal_bind(&launch, summaries, GPUHAL_ACCESS_READ_WRITE);
    return ghal_launch_parts(&launch, GHAL_PORTABLE_norm, input, &args.options, &args, sizeof args);
}

static gpuhal_status run_norm(const ghal_op *op, const gpuhal_norm_desc *desc) {
    GHAL_REQUIRE((uint32_t)desc->kind <= GPUHAL_NORM_LAYER, "the kind is unknown");
    GHAL_REQUIRE(desc->epsilon >= 0, "epsilon is negative or not a number");
    ghal_tensor input;
    ghal_tensor output;
    ghal_tensor weight;
    ghal_tensor bias;
    GHAL_TRY(ghal_check_pair(op, &desc->input, "input", &desc->output, &input, &output));
    GHAL_TRY(
        ghal_tensor_optional(op->device, &desc->weight, "weight", GPUHAL_TYPE_F32, 1, &weight));
    GHAL_TRY(ghal_tensor_optional(op->device, &desc->bias, "bias", GPUHAL_TYPE_F32, 1, &bias));
    GHAL_TRY(ghal_tensor_check_shape(&weight, input.shape[0], 1, 1));
    GHAL_TRY(ghal_tensor_check_shape(&bias, input.shape[0], 1, 1));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 1, &input, &weight, &bias));
    ghal_tensor summaries = ghal_summaries_of(&input);
    if (summaries.span)
        GHAL_TRY(ghal_op_scratch(op, summaries.span, &summaries.buffer));
    return ghal_launch_norm(op, desc->kind, desc->epsilon, &input, &weight, &bias, &output,
                            &summaries);
}

GHAL_DEFINE_OP(norm, ghal_is_f32, GHAL_USES(norm, READ, input), GHAL_USES(norm, WRITE, output),
               GHAL_USES(norm, READ, weight), GHAL_USES(norm, READ, bias))
