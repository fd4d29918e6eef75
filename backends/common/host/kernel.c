#include "backends/common/host/host.h"

#include "platform/error.h"
#include "platform/numbers.h"

#include <string.h>

gpuhal_status ghal_host_kernel_create(gpuhal_context *context, const gpuhal_kernel_desc *desc,
                                      size_t size, void **kernel) {
    if (desc->language != GPUHAL_LANGUAGE_HOST)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "this device's only kernel language is GPUHAL_LANGUAGE_HOST");
    size = ghal_round_up(size, sizeof(int64_t));
    ghal_host_kernel *made =
        gpuhal_host_allocate(context, size + desc->constant_count * sizeof(int64_t));
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->context = context;
    made->function = desc->function;
    made->user = desc->user;
    memcpy(made->local_size, desc->local_size, sizeof made->local_size);
    made->constants = (int64_t *)made + size / sizeof(int64_t);
    for (uint32_t i = 0; i < desc->constant_count; i++)
        made->constants[i] = desc->constants[i].value;
    *kernel = made;
    return GPUHAL_OK;
}

void ghal_host_kernel_destroy(void *kernel) {
    gpuhal_host_free(((ghal_host_kernel *)kernel)->context, kernel);
}
