#include "ops/rotation.h"

#include "platform/error.h"

#include <math.h>

gpuhal_status ghal_check_rotation(const ghal_op *op, const gpuhal_rotation *given,
                                  uint32_t head_size, ghal_rotation *rotation) {
    uint32_t dimensions = given->dimensions ? given->dimensions : head_size;
    GHAL_REQUIRE((uint32_t)given->style <= GPUHAL_ROPE_NEOX, "the rotation's style is unknown");
    GHAL_REQUIRE(dimensions % 2 == 0 && dimensions <= head_size,
                 "the rotation's dimensions are %u; they must be even, and within the head's %u",
                 dimensions, head_size);
    GHAL_REQUIRE(given->base >= 0 && isfinite(given->base) && isfinite(given->position_scale),
                 "the rotation's base is negative, or it or position_scale is not finite");
    GHAL_TRY(ghal_tensor_optional(op->device, &given->factors, "factors", GPUHAL_TYPE_F32, 1,
                                  &rotation->factors));
    rotation->options = (given->factors.buffer ? WITH_FACTORS : 0) |
                        (given->style == GPUHAL_ROPE_NEOX ? WITH_NEOX : 0);
    rotation->dimensions = dimensions;
    rotation->first = (given->position_scale != 0 ? given->position_scale : 1) / (2 * M_PI);
    rotation->ratio =
        dimensions ? pow(given->base != 0 ? given->base : 10000, -2.0 / dimensions) : 1;
    return ghal_tensor_check_shape(&rotation->factors, dimensions / 2, 1, 1);
}
