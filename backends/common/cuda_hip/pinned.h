/* Pinned host memory. The driver pins its own allocations a small page at a time, one thread at a
 * time; registering huge pages that are already there is quicker. */
#include "platform/error.h"
#include "platform/pages.h"

enum { PAGE_SIZE = 4096 };

typedef struct cuda_hip_pinned {
    void *memory;
    bool registered;
} cuda_hip_pinned;

static gpuhal_status pin(const cuda_hip_device *device, size_t size, cuda_hip_pinned *pinned) {
    if (size % GHAL_HUGE_PAGE_SIZE == 0) {
        char *memory = gpuhal_host_allocate_aligned(device->context, size, GHAL_HUGE_PAGE_SIZE);
        if (!memory)
            return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
        ghal_advise_huge_pages(memory, size);
        for (size_t at = 0; at < size; at += PAGE_SIZE)
            memory[at] = 0;
        *pinned = (cuda_hip_pinned){memory, true};
        if (CUDA_HIP_CALL(device, cuMemHostRegister, hipHostRegister, memory, size, 0) == GPUHAL_OK)
            return GPUHAL_OK;
        gpuhal_host_free(device->context, memory); /* some systems cannot register memory */
    }
    pinned->registered = false;
    gpuhal_status status =
        CUDA_HIP_CALL(device, cuMemHostAlloc, hipHostMalloc, &pinned->memory, size, 0);
    if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY)
        return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_HOST_MEMORY,
                         "out of host memory: cannot pin %zu bytes", size);
    return status;
}

gpuhal_status API(create_pinned)(void *device, uint64_t size, void **pinned, void **memory) {
    cuda_hip_device *owner = device;
    cuda_hip_pinned *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    cuda_hip_scope scope = cuda_hip_enter(owner);
    gpuhal_status status = cuda_hip_leave(owner, scope, pin(owner, (size_t)size, made));
    if (status != GPUHAL_OK) {
        gpuhal_host_free(owner->context, made);
        return status;
    }
    *pinned = made;
    *memory = made->memory;
    return GPUHAL_OK;
}

void API(destroy_pinned)(void *device, void *pinned) {
    cuda_hip_device *owner = device;
    cuda_hip_pinned *held = pinned;
    if (held->registered) {
        CUDA_HIP_CLEAN_UP(owner, cuMemHostUnregister, hipHostUnregister, held->memory);
        gpuhal_host_free(owner->context, held->memory);
    } else {
        CUDA_HIP_CLEAN_UP(owner, cuMemFreeHost, hipHostFree, held->memory);
    }
    gpuhal_host_free(owner->context, held);
}
