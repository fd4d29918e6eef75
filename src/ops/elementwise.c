#include "ops/dialect.h"

#include "ops/operands.h"
#include "platform/error.h"
#include "platform/numbers.h"

#define CHECK_ID(NAME, id, second, parameters, result) \
    _Static_assert((id) == GPUHAL_ELEMENTWISE_##NAME, "the kernel's kinds are the API's");
ELEMENTWISE_FUNCTIONS(CHECK_ID)

#define FORM_OF(NAME, id, second, parameters, result) [id] = {B_IS_##second, parameters},
static const struct {
    enum { B_IS_SECOND, B_IS_OPTIONAL, B_IS_SCALE } b;
    uint32_t parameter_count;
} forms[] = {ELEMENTWISE_FUNCTIONS(FORM_OF)};

static gpuhal_status check_form(const gpuhal_elementwise_desc *desc) {
    GHAL_REQUIRE((uint32_t)desc->kind < GHAL_COUNT(forms), "the kind is unknown");
    const bool scales = forms[desc->kind].b == B_IS_SCALE;
    GHAL_REQUIRE(desc->b.buffer || forms[desc->kind].b != B_IS_SECOND, "b has no buffer");
    GHAL_REQUIRE(!desc->b.buffer || !scales, "scaling takes no b");
    GHAL_REQUIRE(scales || desc->scale == 0 || desc->scale == 1,
                 "scale is %g, but only GPUHAL_ELEMENTWISE_SCALE takes one", desc->scale);
    for (uint32_t i = forms[desc->kind].parameter_count; i < GHAL_COUNT(desc->parameters); i++)
        GHAL_REQUIRE(desc->parameters[i] == 0, "parameters[%u] is %g, but the kind does not use it",
                     i, desc->parameters[i]);
    return GPUHAL_OK;
}

static gpuhal_status run_elementwise(const ghal_op *op, const gpuhal_elementwise_desc *desc) {
    GHAL_TRY(check_form(desc));
    ghal_tensor a;
    ghal_tensor b = {0};
    ghal_tensor output;
    GHAL_TRY(ghal_check_floats(op, &desc->a, "a", &a));
    GHAL_TRY(ghal_check_floats(op, &desc->output, "output", &output));
    GHAL_TRY(ghal_tensor_check_like(&output, &a));
    if (desc->b.buffer) {
        GHAL_TRY(ghal_check_floats(op, &desc->b, "b", &b));
        GHAL_TRY(ghal_tensor_check_repeats(&b, a.shape));
    }
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 2, &a, &b));
    if (!a.span)
        return GPUHAL_OK;

    elementwise_launch launch = {
        op,
        .args = {.kind = desc->kind,
                 .types = a.type->type | (b.type ? b.type->type : 0) << 8 | output.type->type << 16,
                 GHAL_ROW_SHAPE(&output),
                 .scale = forms[desc->kind].b == B_IS_SCALE ? desc->scale : 1,
                 .p0 = desc->parameters[0],
                 .p1 = desc->parameters[1]}};
    GHAL_BIND_ANY_STRIDES(&launch, input, &a, READ);
    GHAL_BIND_REPEATED(&launch, second, &b);
    GHAL_BIND_ANY_STRIDES(&launch, output, &output, WRITE);
    GHAL_TRY_TUNED(op, elementwise, &launch);
    const uint64_t rows = ghal_tensor_rows(&a);
    const uint32_t span =
        SPAN_FOR(op->dialect->portable->threads, a.shape[0] * rows, POINTWISE_SPAN);
    return GHAL_LAUNCH_PORTABLE(&launch, elementwise, ghal_span_groups(a.shape[0], span, rows));
}

GHAL_DEFINE_OP(elementwise, ghal_is_float, GHAL_USES(elementwise, READ, a),
               GHAL_USES(elementwise, READ, b), GHAL_USES(elementwise, WRITE, output))
