/* Loads and queues scale.cu's kernel through the library. */
#include "program.h"

#include <stdio.h>

enum { MAX_FATBIN_SIZE = 1 << 20 };

gpuhal_kernel *load_scale_kernel(gpuhal_device *device) {
    static uint8_t code[MAX_FATBIN_SIZE];
    FILE *file = fopen(SCALE_FATBIN, "rb");
    size_t size = file ? fread(code, 1, sizeof code, file) : 0;
    if (file)
        fclose(file);
    assert_in_range(size, 1, sizeof code - 1);
    gpuhal_kernel *kernel;
    assert_ok(
        gpuhal_kernel_create(device,
                             GPUHAL_DESC(gpuhal_kernel_desc, .language = GPUHAL_LANGUAGE_CUBIN,
                                         .code = code, .code_size = size, .entry = "scale",
                                         .binding_count = 1, .scalar_size = sizeof(scale_scalars)),
                             &kernel));
    return kernel;
}

gpuhal_status queue_scale(gpuhal_queue *queue, gpuhal_kernel *kernel, gpuhal_buffer *buffer,
                          uint32_t count, float factor) {
    scale_scalars scalars = {count, factor};
    return gpuhal_queue_dispatch(
        queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel, .global_size = {count},
                           .binding_count = 1, .bindings = &(gpuhal_binding){buffer},
                           .scalar_size = sizeof scalars, .scalars = &scalars));
}
