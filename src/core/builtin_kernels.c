/* A device's table of the library's own kernels, which is read without a lock. A kernel goes on the
 * front of its bucket's list, and stays until the device closes. */
#include "core/handles.h"

static gpuhal_kernel *_Atomic *bucket_of(gpuhal_device *device, ghal_kernel_key key) {
    const size_t hash = (uintptr_t)key.owner / sizeof(void *) * 31 + key.variant;
    return &device->builtin_kernels[hash % GHAL_KERNEL_BUCKETS];
}

gpuhal_kernel *ghal_builtin_kernel_find(gpuhal_device *device, ghal_kernel_key key) {
    gpuhal_kernel *kernel = *bucket_of(device, key);
    while (kernel && (kernel->key.owner != key.owner || kernel->key.variant != key.variant))
        kernel = kernel->next;
    return kernel;
}

static void destroy(gpuhal_kernel *kernel) {
    kernel->object.destroy(&kernel->object);
    gpuhal_host_free(kernel->object.device->context, kernel);
}

gpuhal_status ghal_builtin_kernel_create(gpuhal_device *device, ghal_kernel_key key,
                                         const gpuhal_kernel_desc *desc, gpuhal_kernel **kernel) {
    gpuhal_kernel *made = NULL;
    GHAL_TRY(ghal_kernel_create(device, *desc, &made));
    gpuhal_device_release(device); /* the device owns it, not the other way round */
    made->key = key;
    pthread_mutex_lock(&device->lock);
    *kernel = ghal_builtin_kernel_find(device, key);
    if (!*kernel) {
        made->next = *bucket_of(device, key);
        *bucket_of(device, key) = *kernel = made;
    }
    pthread_mutex_unlock(&device->lock);
    if (*kernel != made)
        destroy(made);
    return GPUHAL_OK;
}

void ghal_builtin_kernels_destroy(gpuhal_device *device) {
    for (int i = 0; i < GHAL_KERNEL_BUCKETS; i++)
        for (gpuhal_kernel *kernel = device->builtin_kernels[i], *next; kernel; kernel = next) {
            next = kernel->next;
            destroy(kernel);
        }
}
