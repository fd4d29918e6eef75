#include "ops/dialect.h"

#include "platform/error.h"
#include "platform/numbers.h"

typedef struct checked_convert {
    ghal_tensor input;
    ghal_tensor output;
    float scale;
} checked_convert;

static gpuhal_status check_convert(const ghal_op *op, const gpuhal_convert_desc *desc,
                                   checked_convert *convert) {
    ghal_tensor *input = &convert->input;
    ghal_tensor *output = &convert->output;
    GHAL_TRY(ghal_tensor_from_view(op->device, &desc->input, "input", 3, input));
    GHAL_TRY(ghal_tensor_from_view(op->device, &desc->output, "output", 3, output));
    GHAL_REQUIRE(input->buffer, "input has no buffer");
    GHAL_REQUIRE(output->buffer, "output has no buffer");
    if (!input->type->has_decoder)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "input has type %s, which has no decoder",
                         input->type->name);
    if (!output->type->has_decoder || output->type->block_weights != 1)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "output has type %s, not F32, F16 or BF16",
                         output->type->name);
    GHAL_TRY(ghal_tensor_check_like(output, input));
    GHAL_REQUIRE(desc->scale != 0 || !input->type->tail_bytes,
                 "input has type %s, which needs a scale: its weight's", input->type->name);
    convert->scale = desc->scale != 0 ? desc->scale : 1;
    return GHAL_CHECK_OUTPUT(output, 0, input);
}

static gpuhal_status run_convert(const ghal_op *op, const gpuhal_convert_desc *desc) {
    checked_convert convert;
    GHAL_TRY(check_convert(op, desc, &convert));
    const ghal_tensor *input = &convert.input;
    if (!input->span)
        return GPUHAL_OK;

    convert_launch launch = {op, .args = {.output_type = convert.output.type->type,
                                          .columns = input->shape[0],
                                          .rows = input->shape[1],
                                          .source_s1 = input->strides[1],
                                          .source_s2 = input->strides[2]}};
    GHAL_BIND_SOURCE(&launch, input->type, convert.scale, input->buffer, input->offset,
                     input->span);
    GHAL_BIND_TENSOR(&launch, output, &convert.output, WRITE);
    GHAL_TRY_TUNED(op, convert, &launch);
    return GHAL_LAUNCH_PORTABLE(
        &launch, convert, ghal_divide_up(input->shape[0], CONVERT_SPAN) * ghal_tensor_rows(input));
}

GHAL_DEFINE_OP(convert, ghal_has_decoder, GHAL_USES(convert, READ, input),
               GHAL_USES(convert, WRITE, output))
