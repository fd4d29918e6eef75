#include "ops/dialect.h"

#include "platform/error.h"

#include <math.h>

gpuhal_status ghal_op_softmax(const ghal_op *op, const gpuhal_softmax_desc *desc) {
    GHAL_REQUIRE(desc->scale >= 0 && isfinite(desc->scale), "scale is negative or not finite");
    ghal_tensor input;
    ghal_tensor output;
    GHAL_TRY(ghal_check_pair(op, &desc->input, "input", &desc->output, &input, &output));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 1, &input));
    ghal_launch launch = {.op = op};
    softmax_args args = {.columns = input.shape[0],
                         .rows = input.shape[1],
                         .scale = desc->scale != 0 ? desc->scale : 1};
    GHAL_BIND(&launch, args, input, &input, GPUHAL_ACCESS_READ);
    GHAL_BIND(&launch, args, output, &output, GPUHAL_ACCESS_READ_WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, softmax, ghal_tensor_rows(&input), args);
}
