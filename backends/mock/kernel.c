#include "backends/mock/state.h"

#include <stdio.h>
#include <string.h>

gpuhal_status ghal_mock_create_kernel(void *object, const gpuhal_kernel_desc *desc, void **kernel) {
    ghal_mock_device *device = object;
    gpuhal_mock *mock = device->mock;
    gpuhal_mock_entry entry = {.call = GPUHAL_MOCK_CREATE_KERNEL, .device = device->index};
    snprintf(entry.kernel, sizeof entry.kernel, "%s", desc->entry);
    pthread_mutex_lock(&mock->lock);
    gpuhal_status status = ghal_mock_call_locked(mock, entry, NULL);
    pthread_mutex_unlock(&mock->lock);
    GHAL_TRY(status);

    GHAL_TRY(ghal_host_kernel_create(mock->context, desc, sizeof(ghal_mock_kernel), kernel));
    ghal_mock_kernel *made = *kernel;
    made->device = device;
    memcpy(made->entry, entry.kernel, sizeof made->entry);
    ghal_mock_count_live(mock, GPUHAL_MOCK_LIVE_KERNELS, 1);
    return GPUHAL_OK;
}

static void destroy_kernel(void *kernel) {
    ghal_mock_count_live(((ghal_mock_kernel *)kernel)->device->mock, GPUHAL_MOCK_LIVE_KERNELS, -1);
    ghal_host_kernel_destroy(kernel);
}

const gpuhal_kernel_vtable ghal_mock_kernel_vtable = {
    .struct_size = sizeof(gpuhal_kernel_vtable),
    .destroy = destroy_kernel,
};
