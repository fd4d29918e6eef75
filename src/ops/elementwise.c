#include "ops/dialect.h"

#include "ops/operands.h"
#include "platform/error.h"
#include "platform/numbers.h"

#define CHECK_ID(NAME, id, second, result) \
    _Static_assert((id) == GPUHAL_ELEMENTWISE_##NAME, "the kernel's kinds are the API's");
ELEMENTWISE_FUNCTIONS(CHECK_ID)

#define MEANING_OF_B(NAME, id, second, result) [id] = B_IS_##second,
static const enum {
    B_IS_SECOND,
    B_IS_OPTIONAL,
    B_IS_SCALE
} meanings[] = {ELEMENTWISE_FUNCTIONS(MEANING_OF_B)};

static gpuhal_status run_elementwise(const ghal_op *op, const gpuhal_elementwise_desc *desc) {
    GHAL_REQUIRE((uint32_t)desc->kind < GHAL_COUNT(meanings), "the kind is unknown");
    ghal_tensor a;
    ghal_tensor b;
    ghal_tensor output;
    GHAL_TRY(ghal_check_pair(op, &desc->a, "a", &desc->output, &a, &output));
    GHAL_TRY(ghal_tensor_optional(op->device, &desc->b, "b", GPUHAL_TYPE_F32, 3, &b));
    bool scales = meanings[desc->kind] == B_IS_SCALE;
    GHAL_REQUIRE(b.buffer || meanings[desc->kind] != B_IS_SECOND, "b has no buffer");
    GHAL_REQUIRE(!b.buffer || !scales, "scaling takes no b");
    GHAL_REQUIRE(scales || desc->scale == 0 || desc->scale == 1,
                 "scale is %g, but only GPUHAL_ELEMENTWISE_SCALE takes one", desc->scale);
    for (int axis = 0; b.buffer && axis < 3; axis++)
        GHAL_REQUIRE(b.shape[axis] == 1 || b.shape[axis] == a.shape[axis],
                     "b's shape has %u on axis %d, which is neither 1 nor a's %u", b.shape[axis],
                     axis, a.shape[axis]);
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 2, &a, &b));
    if (!a.span)
        return GPUHAL_OK;

    elementwise_launch launch = {op, .args = {.options = b.buffer ? WITH_SECOND : 0,
                                              .kind = desc->kind,
                                              .columns = a.shape[0],
                                              .rows = a.shape[1],
                                              .second_s0 = b.shape[0] > 1,
                                              .scale = scales ? desc->scale : 1}};
    GHAL_BIND_TENSOR(&launch, input, &a, READ);
    GHAL_BIND_TENSOR(&launch, second, &b, READ);
    GHAL_BIND_TENSOR(&launch, output, &output, WRITE);
    GHAL_TRY_TUNED(op, elementwise, &launch);
    return GHAL_LAUNCH_PORTABLE(&launch, elementwise,
                                ghal_divide_up(a.shape[0], POINTWISE_SPAN) * ghal_tensor_rows(&a));
}

GHAL_DEFINE_OP(elementwise, ghal_is_f32, GHAL_USES(elementwise, READ, a),
               GHAL_USES(elementwise, READ, b), GHAL_USES(elementwise, WRITE, output))
