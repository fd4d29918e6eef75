/* A device's table of the library's own kernels, which is read without a lock. */
#include "core/handles.h"

static bool has_key(const gpuhal_kernel *kernel, ghal_kernel_key key) {
    return kernel->key.owner == key.owner && kernel->key.variant == key.variant;
}

/* The slot that holds the key's kernel, or the empty one where it would go; NULL if all are full.
 */
static gpuhal_kernel *_Atomic *builtin_slot(gpuhal_device *device, ghal_kernel_key key) {
    size_t hash = (uintptr_t)key.owner / sizeof(void *) * 31 + key.variant;
    for (size_t i = 0; i < GHAL_MAX_BUILTIN_KERNELS; i++) {
        gpuhal_kernel *_Atomic *slot =
            &device->builtin_kernels[(hash + i) % GHAL_MAX_BUILTIN_KERNELS];
        const gpuhal_kernel *kernel = *slot;
        if (!kernel || has_key(kernel, key))
            return slot;
    }
    return NULL;
}

gpuhal_kernel *ghal_builtin_kernel_find(gpuhal_device *device, ghal_kernel_key key) {
    gpuhal_kernel *_Atomic *slot = builtin_slot(device, key);
    gpuhal_kernel *kernel = slot ? *slot : NULL;
    /* Another key may have taken the empty slot meanwhile. */
    return kernel && has_key(kernel, key) ? kernel : NULL;
}

gpuhal_status ghal_builtin_kernel_create(gpuhal_device *device, ghal_kernel_key key,
                                         const gpuhal_kernel_desc *desc, gpuhal_kernel **kernel) {
    gpuhal_kernel *made = NULL;
    GHAL_TRY(ghal_kernel_create(device, *desc, &made));
    gpuhal_device_release(device); /* the device owns it, not the other way round */
    made->key = key;
    pthread_mutex_lock(&device->lock);
    gpuhal_kernel *_Atomic *slot = builtin_slot(device, key);
    if (slot && !*slot)
        *slot = made;
    *kernel = slot ? *slot : NULL;
    pthread_mutex_unlock(&device->lock);
    if (*kernel != made)
        ghal_builtin_kernel_destroy(made);
    return *kernel ? GPUHAL_OK : GHAL_FAIL(GPUHAL_ERROR_LIMIT, "the table of kernels is full");
}

void ghal_builtin_kernel_destroy(gpuhal_kernel *kernel) {
    kernel->object.destroy(&kernel->object);
    gpuhal_host_free(kernel->object.device->context, kernel);
}
