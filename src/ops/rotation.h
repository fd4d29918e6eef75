/* Rotary positions, as the rope and the KV store take them. */
#ifndef GHAL_ROTATION_H
#define GHAL_ROTATION_H

#include <gpuhal/ops.h>

#include "ops/launch.h"

typedef struct ghal_rotation {
    ghal_tensor factors;
    uint32_t options;
    uint32_t dimensions;
    double first; /* turns a position of pair 0 */
    double ratio;
} ghal_rotation;

gpuhal_status ghal_check_rotation(const ghal_op *op, const gpuhal_rotation *given,
                                  uint32_t head_size, ghal_rotation *rotation);

/* Checks a rope, and makes its kernel's launch. */
gpuhal_status ghal_bind_rope(const ghal_op *op, const gpuhal_rope_desc *desc, rope_launch *launch);

static inline float ghal_rounding_loss(double value) {
    return (float)(value - (float)value);
}

/* Binds the factors, and sets the fields that ROTATION declares. */
#define GHAL_BIND_ROTATION(launch, rotation)                           \
    (GHAL_BIND(launch, factors, &(rotation)->factors, READ),           \
     (launch)->args.options |= (rotation)->options,                    \
     (launch)->args.dimensions = (rotation)->dimensions,               \
     (launch)->args.first_high = (float)(rotation)->first,             \
     (launch)->args.first_low = ghal_rounding_loss((rotation)->first), \
     (launch)->args.ratio_high = (float)(rotation)->ratio,             \
     (launch)->args.ratio_low = ghal_rounding_loss((rotation)->ratio))

#endif
