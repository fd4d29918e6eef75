#include "ops/dialect.h"

#include "ops/operands.h"
#include "ops/scatter.h"
#include "platform/error.h"

#include <string.h>

static bool is_element(const gpuhal_type_info *type) {
    return ghal_is_float(type) || type->type == GPUHAL_TYPE_I32;
}

static bool is_readable(const gpuhal_type_info *type) {
    return type->has_decoder || is_element(type);
}

static gpuhal_status decode(const ghal_op *op, const gpuhal_convert_desc *desc,
                            const ghal_tensor *output) {
    ghal_tensor input;
    float scale = desc->scale;
    GHAL_TRY(ghal_check_encoded(op, &desc->input, "input", &scale, &input));
    if (!ghal_is_float(output->type))
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "output has type %s, not F32, F16 or BF16",
                         output->type->name);
    GHAL_REQUIRE(output->strides[0] == 1, "output's innermost axis is not packed");
    GHAL_TRY(ghal_tensor_check_like(output, &input));
    if (!input.span)
        return GPUHAL_OK;

    convert_launch launch = {op, .args = {.output_type = output->type->type,
                                          GHAL_ROW_SHAPE(output),
                                          .source_s1 = input.strides[1],
                                          .source_s2 = input.strides[2],
                                          .source_s3 = input.strides[3]}};
    GHAL_BIND_SOURCE(&launch, input.type, scale, input.buffer, input.offset, input.span);
    GHAL_BIND_4D(&launch, output, output, WRITE);
    GHAL_TRY_TUNED(op, convert, &launch);
    const uint32_t runs = (uint32_t)ghal_divide_up(input.shape[0], 8);
    const uint64_t rows = ghal_tensor_rows(output);
    const uint32_t span = SPAN_FOR(op->dialect->portable->threads, runs * rows, CONVERT_RUNS);
    return GHAL_LAUNCH_PORTABLE(&launch, convert, ghal_span_groups(runs, span, rows));
}

/* What the decoding kernel, which is the quicker, can do of the rest. */
static bool are_float_rows(const ghal_tensor *input, const ghal_tensor *output) {
    return ghal_is_float(input->type) && ghal_is_float(output->type) && input->strides[0] == 1 &&
           output->strides[0] == 1 && !memcmp(input->shape, output->shape, sizeof input->shape);
}

static gpuhal_status run_convert(const ghal_op *op, const gpuhal_convert_desc *desc) {
    ghal_scatter copy = {.scale = desc->scale != 0 ? desc->scale : 1};
    GHAL_REQUIRE(desc->input.buffer, "input has no buffer");
    GHAL_REQUIRE(desc->output.buffer, "output has no buffer");
    GHAL_TRY(ghal_tensor_any_strides(op->device, &desc->input, "input", &copy.input));
    GHAL_TRY(ghal_tensor_any_strides(op->device, &desc->output, "output", &copy.output));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&copy.output, 0, &copy.input));
    if (!is_element(copy.input.type) || are_float_rows(&copy.input, &copy.output))
        return decode(op, desc, &copy.output);
    GHAL_TRY(ghal_check_encodable(&copy.output));
    GHAL_TRY(ghal_tensor_check_repeats(&copy.input, copy.output.shape));
    return ghal_portable_scatter(op, &copy);
}

GHAL_DEFINE_OP(convert, is_readable, GHAL_USES(convert, READ, input),
               GHAL_USES(convert, WRITE, output))
