#include "ops/tensor.h"

#include "core/handles.h"
#include "platform/numbers.h"

#include <inttypes.h>

/* Lets kernels step past the end of an index without wrapping. */
#define MAX_ELEMENTS (UINT32_MAX - (1u << 20))

static gpuhal_status too_large(const ghal_tensor *tensor) {
    return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "%s spans over %u elements", tensor->name, MAX_ELEMENTS);
}

static gpuhal_status lay_out(const gpuhal_view *view, ghal_tensor *tensor) {
    const gpuhal_type_info *type = tensor->type;
    GHAL_REQUIRE(tensor->shape[0] % type->block_weights == 0,
                 "%s has rows of %u, which is not whole %s blocks of %u", tensor->name,
                 tensor->shape[0], type->name, type->block_weights);
    GHAL_REQUIRE(type->block_weights == 1 || !view->strides[0] ||
                     view->strides[0] == type->block_bytes,
                 "%s's innermost axis is not packed", tensor->name);
    uint64_t packed = 1;
    uint64_t span = 1;
    bool empty = false;
    tensor->strides[0] = 1;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        const uint32_t length = tensor->shape[axis] / (axis ? 1 : type->block_weights);
        GHAL_REQUIRE(view->strides[axis] % type->block_bytes == 0,
                     "%s's stride %" PRIu64 " is not a multiple of %u bytes", tensor->name,
                     view->strides[axis], type->block_bytes);
        uint64_t stride = view->strides[axis] ? view->strides[axis] / type->block_bytes : packed;
        empty |= !length;
        if (length > 1) {
            if (stride > MAX_ELEMENTS)
                return too_large(tensor);
            tensor->strides[axis] = (uint32_t)stride;
            span += stride * (length - 1);
        }
        if (span > MAX_ELEMENTS)
            return too_large(tensor);
        packed = stride * length;
    }
    tensor->row_size = (uint64_t)type->block_bytes *
                       (tensor->strides[0] == 1 ? tensor->shape[0] / type->block_weights : 1);
    tensor->span = empty ? 0 : span * type->block_bytes;
    return GPUHAL_OK;
}

static gpuhal_status read_view(const gpuhal_device *device, const gpuhal_view *view,
                               const char *name, uint32_t max_rank, ghal_tensor *tensor) {
    *tensor = (ghal_tensor){.name = name, .buffer = view->buffer, .offset = view->offset};
    if (!view->buffer)
        return GPUHAL_OK;
    GHAL_REQUIRE(view->buffer->object.device == device, "%s is on another device (%s) than %s",
                 name, view->buffer->object.device->info.id, device->info.id);
    GHAL_REQUIRE(!(view->buffer->flags & GPUHAL_BUFFER_STAGING), "%s is in a staging buffer", name);
    tensor->type = gpuhal_type_get_info(view->type);
    GHAL_REQUIRE(tensor->type, "%s has the unknown type id %u", name, (unsigned)view->type);
    GHAL_REQUIRE(view->rank >= 1 && view->rank <= GPUHAL_MAX_RANK, "%s's rank is %u, not 1 to %d",
                 name, view->rank, GPUHAL_MAX_RANK);
    for (uint32_t axis = 0; axis < GPUHAL_MAX_RANK; axis++) {
        uint64_t length = axis < view->rank ? view->shape[axis] : 1;
        GHAL_REQUIRE(axis < max_rank || length == 1, "%s's rank is %u, where the most is %u", name,
                     view->rank, max_rank);
        if (length > MAX_ELEMENTS)
            return too_large(tensor);
        tensor->shape[axis] = (uint32_t)length;
    }
    uint32_t alignment = (tensor->type->block_bytes | 16) & -(tensor->type->block_bytes | 16);
    GHAL_REQUIRE(view->offset % alignment == 0, "%s's offset %" PRIu64 " is not a multiple of %u",
                 name, view->offset, alignment);
    GHAL_TRY(lay_out(view, tensor));
    GHAL_REQUIRE(ghal_fits(view->offset, tensor->span, view->buffer->size),
                 "%s, %" PRIu64 " bytes at %" PRIu64 ", is past the end of a buffer of %" PRIu64,
                 name, tensor->span, view->offset, view->buffer->size);
    return GPUHAL_OK;
}

gpuhal_status ghal_tensor_any_strides(const gpuhal_device *device, const gpuhal_view *view,
                                      const char *name, ghal_tensor *tensor) {
    return read_view(device, view, name, GPUHAL_MAX_RANK, tensor);
}

gpuhal_status ghal_tensor_from_view(const gpuhal_device *device, const gpuhal_view *view,
                                    const char *name, uint32_t max_rank, ghal_tensor *tensor) {
    GHAL_TRY(read_view(device, view, name, max_rank, tensor));
    GHAL_REQUIRE(tensor->strides[0] <= 1, "%s's innermost axis is not packed", name);
    return GPUHAL_OK;
}

gpuhal_status ghal_tensor_optional(const gpuhal_device *device, const gpuhal_view *view,
                                   const char *name, gpuhal_type type, uint32_t max_rank,
                                   ghal_tensor *tensor) {
    const gpuhal_type_info *given = gpuhal_type_get_info(view->type);
    GHAL_REQUIRE(!view->buffer || view->type == type, "%s has type %s, not %s", name,
                 given ? given->name : "unknown", gpuhal_type_get_info(type)->name);
    return ghal_tensor_from_view(device, view, name, max_rank, tensor);
}

gpuhal_status ghal_tensor_required(const gpuhal_device *device, const gpuhal_view *view,
                                   const char *name, gpuhal_type type, uint32_t max_rank,
                                   ghal_tensor *tensor) {
    GHAL_REQUIRE(view->buffer, "%s has no buffer", name);
    return ghal_tensor_optional(device, view, name, type, max_rank, tensor);
}

gpuhal_status ghal_tensor_check_shape(const ghal_tensor *tensor, uint64_t n0, uint64_t n1,
                                      uint64_t n2) {
    const uint32_t *shape = tensor->shape;
    GHAL_REQUIRE(!tensor->buffer || (shape[0] == n0 && shape[1] == n1 && shape[2] == n2),
                 "%s has shape [%u, %u, %u], not [%" PRIu64 ", %" PRIu64 ", %" PRIu64 "]",
                 tensor->name, shape[0], shape[1], shape[2], n0, n1, n2);
    return GPUHAL_OK;
}

gpuhal_status ghal_tensor_check_like(const ghal_tensor *tensor, const ghal_tensor *model) {
    GHAL_REQUIRE(!tensor->buffer || tensor->shape[3] == model->shape[3],
                 "%s's shape has %u on axis 3, where %s's has %u", tensor->name, tensor->shape[3],
                 model->name, model->shape[3]);
    return ghal_tensor_check_shape(tensor, model->shape[0], model->shape[1], model->shape[2]);
}

gpuhal_status ghal_tensor_check_packed(const ghal_tensor *tensor, int axes) {
    uint64_t packed = 1;
    for (int axis = 0; axis < axes; packed *= tensor->shape[axis++])
        GHAL_REQUIRE(tensor->shape[axis] <= 1 || tensor->strides[axis] == packed,
                     "%s's first %d axes are not packed", tensor->name, axes);
    return GPUHAL_OK;
}

gpuhal_status ghal_tensor_check_repeats(const ghal_tensor *tensor,
                                        const uint32_t shape[GPUHAL_MAX_RANK]) {
    for (int axis = 0; axis < GPUHAL_MAX_RANK; axis++) {
        const uint32_t length = tensor->shape[axis];
        GHAL_REQUIRE(length ? shape[axis] % length == 0 : !shape[axis],
                     "%s's shape has %u on axis %d, which does not divide %u", tensor->name, length,
                     axis, shape[axis]);
    }
    return GPUHAL_OK;
}

ghal_tensor ghal_tensor_packed(gpuhal_buffer *buffer, uint64_t offset, uint32_t n0, uint32_t n1,
                               uint32_t n2) {
    return (ghal_tensor){.name = "scratch",
                         .buffer = buffer,
                         .offset = offset,
                         .span = sizeof(float) * n0 * n1 * n2,
                         .row_size = sizeof(float) * n0,
                         .type = gpuhal_type_get_info(GPUHAL_TYPE_F32),
                         .shape = {n0, n1, n2, 1},
                         .strides = {1, n1 > 1 ? n0 : 0, n2 > 1 ? n0 * n1 : 0, 0}};
}

ghal_tensor ghal_tensor_slice(const ghal_tensor *tensor, int axis, uint32_t first, uint32_t most) {
    ghal_tensor slice = *tensor;
    if (!tensor->span)
        return slice;
    uint64_t stride = ghal_tensor_byte_stride(tensor, axis);
    slice.shape[axis] = (uint32_t)ghal_min(most, tensor->shape[axis] - first);
    slice.offset += first * stride;
    slice.span -= (tensor->shape[axis] - slice.shape[axis]) * stride;
    slice.row_size = (uint64_t)slice.shape[0] * tensor->type->block_bytes;
    return slice;
}

bool ghal_tensor_aligned(const ghal_tensor *tensor, uint32_t bytes) {
    uint64_t bits = tensor->offset;
    for (int axis = 1; tensor->buffer && axis < GPUHAL_MAX_RANK; axis++)
        bits |= ghal_tensor_byte_stride(tensor, axis);
    return !tensor->buffer || bits % bytes == 0;
}

bool ghal_is_packed(const ghal_tensor *tensor) {
    uint64_t size = tensor->row_size;
    for (int axis = ghal_tensor_outer_axis(tensor); axis < GPUHAL_MAX_RANK; axis++) {
        if (tensor->shape[axis] > 1 && ghal_tensor_byte_stride(tensor, axis) != size)
            return false;
        size *= tensor->shape[axis];
    }
    return true;
}
