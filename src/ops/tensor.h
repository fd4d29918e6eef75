/* A view that has been checked, with its defaults filled in. */
#ifndef GHAL_TENSOR_H
#define GHAL_TENSOR_H

#include <gpuhal/weight.h>

typedef struct ghal_tensor {
    const char *name;      /* for messages */
    gpuhal_buffer *buffer; /* NULL when absent */
    uint64_t offset;
    uint64_t span;     /* bytes from the first element to the end of the last; zero when empty */
    uint64_t row_size; /* the bytes that lie together: one element's, if axis 0 has gaps */
    const gpuhal_type_info *type;
    uint32_t shape[GPUHAL_MAX_RANK];
    uint32_t strides[GPUHAL_MAX_RANK]; /* in elements, or blocks; zero on an outer axis of one */
} ghal_tensor;

static inline uint64_t ghal_tensor_rows(const ghal_tensor *tensor) {
    return tensor->span ? (uint64_t)tensor->shape[1] * tensor->shape[2] * tensor->shape[3] : 0;
}

/* The first axis that steps from one run of `row_size` bytes to another. */
static inline int ghal_tensor_outer_axis(const ghal_tensor *tensor) {
    return tensor->strides[0] <= 1;
}

static inline uint64_t ghal_tensor_byte_stride(const ghal_tensor *tensor, int axis) {
    return (uint64_t)tensor->strides[axis] * tensor->type->block_bytes;
}

/* Any type, rank and strides. An absent view gives an absent tensor. */
gpuhal_status ghal_tensor_any_strides(const gpuhal_device *device, const gpuhal_view *view,
                                      const char *name, ghal_tensor *tensor);
/* Any type, with its innermost axis packed. */
gpuhal_status ghal_tensor_from_view(const gpuhal_device *device, const gpuhal_view *view,
                                    const char *name, uint32_t max_rank, ghal_tensor *tensor);
gpuhal_status ghal_tensor_optional(const gpuhal_device *device, const gpuhal_view *view,
                                   const char *name, gpuhal_type type, uint32_t max_rank,
                                   ghal_tensor *tensor);
gpuhal_status ghal_tensor_required(const gpuhal_device *device, const gpuhal_view *view,
                                   const char *name, gpuhal_type type, uint32_t max_rank,
                                   ghal_tensor *tensor);

/* An absent tensor has every shape. */
gpuhal_status ghal_tensor_check_shape(const ghal_tensor *tensor, uint64_t n0, uint64_t n1,
                                      uint64_t n2);
gpuhal_status ghal_tensor_check_like(const ghal_tensor *tensor, const ghal_tensor *model);
/* Refuses one with gaps within its first `axes` axes. */
gpuhal_status ghal_tensor_check_packed(const ghal_tensor *tensor, int axes);
/* Refuses one that does not repeat to fill `shape`. */
gpuhal_status ghal_tensor_check_repeats(const ghal_tensor *tensor,
                                        const uint32_t shape[GPUHAL_MAX_RANK]);

/* Refuses an output that overlaps itself or one of `others`, a list ended by NULL. The first
 * `may_be` of those are allowed to be the very same tensor. */
gpuhal_status ghal_tensor_check_output(const ghal_tensor *output, uint32_t may_be,
                                       const ghal_tensor *const *others);
#define GHAL_CHECK_OUTPUT(output, may_be, ...) \
    ghal_tensor_check_output(output, may_be, (const ghal_tensor *const[]){__VA_ARGS__, NULL})

/* Refuses an output that overlaps a weight. `weight` may be NULL. */
gpuhal_status ghal_tensor_check_spares(const ghal_tensor *output, const gpuhal_weight_info *weight);

/* A packed tensor of 4-byte elements, as in scratch memory. */
ghal_tensor ghal_tensor_packed(gpuhal_buffer *buffer, uint64_t offset, uint32_t n0, uint32_t n1,
                               uint32_t n2);

/* Up to `most` steps along an axis, from `first`, of a tensor that is absent or whose blocks are
 * single elements. */
ghal_tensor ghal_tensor_slice(const ghal_tensor *tensor, int axis, uint32_t first, uint32_t most);

/* Whether its elements are in order, with no gaps. */
bool ghal_is_packed(const ghal_tensor *tensor);

/* Whether its first element and all its strides are multiples of `bytes`. */
bool ghal_tensor_aligned(const ghal_tensor *tensor, uint32_t bytes);

#endif
