/* What several dialects' rules ask of a device and of a weight. */
#ifndef GHAL_RULES_H
#define GHAL_RULES_H

#include <gpuhal/buffer.h>

#include "ops/dialect.h"
#include "platform/numbers.h"

/* The bytes that a GPU's tuned kernels load at once. */
enum { GHAL_WIDE_LOAD = 16 };

/* A device that does not say how wide it is counts as a middling GPU. */
static inline uint32_t ghal_compute_units(const gpuhal_device_info *info) {
    return info->compute_units ? info->compute_units : 64;
}

/* The bytes of a weight's first segment, with its last wide load whole. */
static inline uint64_t ghal_wide_span(const gpuhal_weight_info *weight) {
    return ghal_round_up(weight->segments->row_count * weight->row_size, GHAL_WIDE_LOAD);
}

static inline bool ghal_weight_loads_wide(const gpuhal_weight_info *weight) {
    const gpuhal_segment *segment = weight->segments;
    return weight->segment_count == 1 && weight->layout == GPUHAL_LAYOUT_FILE &&
           segment->offset % GHAL_WIDE_LOAD == 0 &&
           ghal_fits(segment->offset, ghal_wide_span(weight), gpuhal_buffer_size(segment->buffer));
}

#endif
