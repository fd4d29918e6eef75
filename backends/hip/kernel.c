#include "backends/hip/objects.h"

#include "backends/common/binaries.h"
#include "backends/common/cuda_hip/kernel.h"
#include "backends/common/workgroup.h"
#include "backends/hip/code_object.h"

#include <stdio.h>

static gpuhal_status check_language(const gpuhal_kernel_desc *desc) {
    if (desc->language == GPUHAL_LANGUAGE_HIP || desc->language == GPUHAL_LANGUAGE_CUDA_C)
        return GPUHAL_OK;
    if (desc->language != GPUHAL_LANGUAGE_HSACO)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "a HIP kernel's language is HIP, CUDA C or an AMD code object");
    GHAL_REQUIRE(!desc->constant_count, "code objects take no constants");
    return ghal_hip_check_code_object(desc->code, desc->code_size);
}

static gpuhal_status fetch_or_compile(const hip_device *device, const gpuhal_kernel_desc *desc,
                                      const ghal_cache_key *key, void **image) {
    size_t size;
    *image = ghal_cached_binary(device->context, key, &size);
    if (*image)
        return GPUHAL_OK;
    GHAL_TRY(ghal_hip_compile(device, desc, device->target.id, image, &size));
    ghal_disk_cache_write(key, *image, size);
    return GPUHAL_OK;
}

/* The ops take seconds to compile for a GPU that has no code object, so static code that depends
 * on nothing else is kept on disk. */
static gpuhal_status compile(const hip_device *device, const gpuhal_kernel_desc *desc,
                             void **image) {
    size_t size;
    if (!ghal_is_fixed_code(desc))
        return ghal_hip_compile(device, desc, device->target.id, image, &size);
    enum { HEADING_SIZE = 96 };
    size = HEADING_SIZE + desc->code_size;
    char *bytes = gpuhal_host_allocate(device->context, size);
    if (!bytes)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    snprintf(bytes, HEADING_SIZE, "%d %s", device->driver->version, device->target.id);
    memcpy(bytes + HEADING_SIZE, desc->code, desc->code_size);
    gpuhal_status status =
        fetch_or_compile(device, desc, &(ghal_cache_key){"hip", bytes, size}, image);
    gpuhal_host_free(device->context, bytes);
    return status;
}

/* The runtime goes on pointing into the image, so the module keeps it. */
static gpuhal_status load_module(const hip_device *device, const gpuhal_kernel_desc *desc,
                                 cuda_hip_module *module) {
    if (desc->language != GPUHAL_LANGUAGE_HSACO)
        GHAL_TRY(compile(device, desc, &module->image));
    else if (!loads_in_place(desc))
        GHAL_TRY(copy_image(device, desc, &module->image));
    return HIP_CALL(device->driver, hipModuleLoadData, &module->handle,
                    module->image ? module->image : desc->code);
}

/* The runtime refuses a launch past the kernel's bounds with the error that means a lost device. */
static gpuhal_status configure(cuda_hip_kernel *kernel, const gpuhal_kernel_desc *desc) {
    const hip_driver *driver = kernel->device->driver;
    int most_threads = 0;
    int declared = 0;
    GHAL_TRY(HIP_CALL(driver, hipFuncGetAttribute, &most_threads,
                      HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function));
    GHAL_TRY(HIP_CALL(driver, hipFuncGetAttribute, &declared, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                      kernel->function));
    kernel->declared_shared_size = (uint32_t)declared;
    return ghal_check_threads(desc, (uint32_t)most_threads);
}

gpuhal_status ghal_hip_check_shared_size(const gpuhal_command *command) {
    const cuda_hip_kernel *kernel = command->kernel;
    return ghal_check_shared_size(command->shared_size, kernel->declared_shared_size,
                                  kernel->device->max_shared_size);
}
