#include "graph/views.h"

#include <gpuhal/buffer.h>

#include <string.h>

ghal_tensor ghal_tensor_of(const gpuhal_view *view) {
    ghal_tensor tensor = {0};
    if (view->buffer)
        ghal_tensor_any_strides(gpuhal_buffer_device(view->buffer), view, "", &tensor);
    return tensor;
}

bool ghal_same_shape(const gpuhal_view *a, const gpuhal_view *b) {
    const ghal_tensor x = ghal_tensor_of(a);
    const ghal_tensor y = ghal_tensor_of(b);
    return memcmp(x.shape, y.shape, sizeof x.shape) == 0;
}

bool ghal_same_view(const gpuhal_view *a, const gpuhal_view *b) {
    if (a->buffer != b->buffer || !a->buffer)
        return a->buffer == b->buffer;
    const ghal_tensor x = ghal_tensor_of(a);
    const ghal_tensor y = ghal_tensor_of(b);
    return x.offset == y.offset && x.type == y.type &&
           memcmp(x.shape, y.shape, sizeof x.shape) == 0 &&
           memcmp(x.strides, y.strides, sizeof x.strides) == 0;
}

bool ghal_same_packed(const gpuhal_view *a, const gpuhal_view *b) {
    const ghal_tensor x = ghal_tensor_of(a);
    const ghal_tensor y = ghal_tensor_of(b);
    return x.buffer && x.buffer == y.buffer && x.offset == y.offset && x.type == y.type &&
           x.span == y.span && ghal_is_packed(&x) && ghal_is_packed(&y);
}
