#include "loader/scale.h"

#include "codec/decode.h"
#include "gguf/escape.h"
#include "platform/error.h"
#include "platform/memory.h"

#include <string.h>

gpuhal_status ghal_find_scale(const ghal_plan *plan, ghal_planned_tensor *tensor) {
    const gpuhal_string name = tensor->source->name;
    const char *ending = strrchr(name.data, '.');
    if (!ending || strcmp(ending, ".weight") != 0)
        return GPUHAL_OK;
    const size_t stem = (size_t)(ending - name.data);
    char *wanted = ghal_allocate_zeroed(plan->allocator, stem + sizeof ".scale", 1);
    if (!wanted)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    memcpy(wanted, name.data, stem);
    memcpy(wanted + stem, ".scale", sizeof ".scale");
    tensor->scale = gpuhal_gguf_find_tensor(plan->file, wanted);
    ghal_free(plan->allocator, wanted);
    return GPUHAL_OK;
}

static bool is_one_float(const gpuhal_gguf_tensor *scale) {
    const gpuhal_type_info *type = gpuhal_type_get_info(scale->type);
    return type && type->has_decoder && type->block_weights == 1 &&
           scale->size == type->block_bytes;
}

gpuhal_status ghal_check_scale(const gpuhal_gguf_tensor *weight, const gpuhal_gguf_tensor *scale) {
    if (!scale || is_one_float(scale))
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                     "tensor '%s' is to be multiplied by '%s', which is not a single float; load "
                     "with GPUHAL_LOAD_NO_SCALES and apply it yourself",
                     ghal_quote(weight->name).text, ghal_quote(scale->name).text);
}

gpuhal_status ghal_read_scale(const gpuhal_gguf *file, const gpuhal_gguf_tensor *scale,
                              float *factor) {
    *factor = 1;
    if (!scale || !is_one_float(scale))
        return GPUHAL_OK;
    uint8_t stored[sizeof(float)];
    GHAL_TRY(gpuhal_gguf_read_tensor(file, scale, stored, 0, scale->size));
    ghal_decode(scale->type, stored, 1, 1, GPUHAL_TYPE_F32, factor);
    return GPUHAL_OK;
}
