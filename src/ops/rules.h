/* What several dialects' rules ask of a device and of a checked op. */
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

static inline bool ghal_input_loads_wide(const ghal_matmul *matmul) {
    return ghal_tensor_aligned(&matmul->input, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&matmul->norm_weight, GHAL_WIDE_LOAD);
}

static inline bool ghal_heads_load_wide(const ghal_attention *attention) {
    return attention->args.head_size % (GHAL_WIDE_LOAD / sizeof(uint16_t)) == 0 &&
           ghal_tensor_aligned(&attention->queries, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&attention->cache.keys, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&attention->cache.values, GHAL_WIDE_LOAD);
}

/* True too where there is none, or one expert. */
static inline bool ghal_bias_is_packed(const ghal_product *product) {
    return !product->bias.strides[1] || product->bias.strides[1] == product->bias.shape[0];
}

/* Parts start at multiples of this many columns, which keeps every type's wide loads aligned. */
enum { GHAL_PART_UNIT = 4096 };

/* Whether a matmul is the sum of its products over parts of the columns. */
static inline bool ghal_matmul_is_linear(const ghal_matmul *matmul) {
    return matmul->product_count == 1 && !matmul->gate && !matmul->norm_weight.buffer;
}

/* For a kernel that has room for `most` columns of the input: calls `run` for each part, and all
 * but the first add to the output. One that is not linear has to fit. */
gpuhal_status ghal_matmul_in_parts(const ghal_op *op, const ghal_matmul *matmul, uint32_t most,
                                   gpuhal_status (*run)(const ghal_op *, const ghal_matmul *));

/* The bytes of each row that come before a part. */
static inline uint64_t ghal_part_offset(const ghal_matmul *part, const gpuhal_weight_info *weight) {
    return weight->row_size * part->first_column / weight->shape[0];
}

/* The bits of `options` that hold for all of a matmul's products. */
static inline uint32_t ghal_matmul_options(const ghal_matmul *matmul) {
    return (matmul->norm_weight.buffer ? WITH_WEIGHT : 0) | (matmul->ids.buffer ? WITH_IDS : 0) |
           (matmul->gelu ? WITH_GELU : 0);
}

#endif
