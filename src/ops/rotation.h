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

static inline float ghal_rounding_loss(double value) {
    return (float)(value - (float)value);
}

/* Binds the factors, and sets the fields that interface.h's ROTATION declares. */
#define GHAL_BIND_ROTATION(launch, args, rotation)                                    \
    ((args).options |= (rotation).options, (args).dimensions = (rotation).dimensions, \
     (args).factors_at = ghal_bind(launch, &(rotation).factors, GPUHAL_ACCESS_READ),  \
     (args).first_high = (float)(rotation).first,                                     \
     (args).first_low = ghal_rounding_loss((rotation).first),                         \
     (args).ratio_high = (float)(rotation).ratio,                                     \
     (args).ratio_low = ghal_rounding_loss((rotation).ratio))

#endif
