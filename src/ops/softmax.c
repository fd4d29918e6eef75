#include "ops/dialect.h"

#include "ops/parts.h"
#include "platform/error.h"

#include <math.h>

static gpuhal_status run_softmax(const ghal_op *op, const gpuhal_softmax_desc *desc) {
    GHAL_REQUIRE(desc->scale >= 0 && isfinite(desc->scale), "scale is negative or not finite");
    ghal_tensor input;
    ghal_tensor output;
    GHAL_TRY(ghal_check_pair(op, &desc->input, "input", &desc->output, &input, &output));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 1, &input));
    ghal_tensor summaries = ghal_summaries_of(&input);
    if (summaries.span)
        GHAL_TRY(ghal_op_scratch(op, summaries.span, &summaries.buffer));

    ghal_launch launch = {.op = op};
    softmax_args args = {.columns = input.shape[0],
                         .rows = input.shape[1],
                         .parts = ghal_parts_of(&input),
                         .scale = desc->scale != 0 ? desc->scale : 1};
    GHAL_BIND(&launch, args, input, &input, GPUHAL_ACCESS_READ);
    GHAL_BIND(&launch, args, output, &output, GPUHAL_ACCESS_READ_WRITE);
    args.summaries_at = ghal_bind(&launch, &summaries, GPUHAL_ACCESS_READ_WRITE);
    return ghal_launch_parts(&launch, GHAL_PORTABLE_softmax, &input, &args.options, &args,
                             sizeof args);
}

GHAL_DEFINE_OP(softmax, ghal_is_f32, GHAL_USES(softmax, READ, input),
               GHAL_USES(softmax, WRITE, output))
