#include "backends/cuda/objects.h"

#include "backends/common/cuda_hip/kernel.h"
#include "platform/numbers.h"

#include <stdio.h>

static gpuhal_status check_language(const gpuhal_kernel_desc *desc) {
    if (desc->language != GPUHAL_LANGUAGE_CUDA_C && desc->language != GPUHAL_LANGUAGE_PTX &&
        desc->language != GPUHAL_LANGUAGE_CUBIN)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "a CUDA kernel's language is CUDA C, PTX or cubin");
    GHAL_REQUIRE(!desc->constant_count || desc->language == GPUHAL_LANGUAGE_CUDA_C,
                 "PTX and cubins take no constants");
    return GPUHAL_OK;
}

static gpuhal_status load_image(const cuda_device *device, const void *image, CUmodule *module) {
    char log[GHAL_MESSAGE_SIZE] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(uintptr_t)sizeof log};
    gpuhal_status status = CUDA_CALL(device->driver, cuModuleLoadDataEx, module, image,
                                     GHAL_COUNT(options), options, values);
    if (status != GPUHAL_OK && *log)
        gpuhal_fail(status, "%s\n%s", gpuhal_last_error(), log);
    return status;
}

static gpuhal_status compile(const cuda_device *device, const gpuhal_kernel_desc *desc,
                             void **image) {
    char target[16];
    snprintf(target, sizeof target, "sm_%d", device->architecture);
    size_t size;
    return ghal_cuda_compile(device, desc, target, image, &size);
}

static gpuhal_status load_module(const cuda_device *device, const gpuhal_kernel_desc *desc,
                                 cuda_hip_module *module) {
    if (loads_in_place(desc))
        return load_image(device, desc->code, &module->handle);
    void *image = NULL;
    GHAL_TRY(desc->language == GPUHAL_LANGUAGE_CUDA_C ? compile(device, desc, &image)
                                                      : copy_image(device, desc, &image));
    gpuhal_status status = load_image(device, image, &module->handle);
    gpuhal_host_free(device->context, image);
    return status;
}

/* A launch reads as many arguments as the function has, however few it is given. */
static gpuhal_status check_parameters(const cuda_hip_kernel *kernel,
                                      const gpuhal_kernel_desc *desc) {
#if CUDA_VERSION >= 12040
    const cuda_driver *driver = kernel->device->driver;
    if (!driver->cuFuncGetParamInfo || (desc->flags & GPUHAL_KERNEL_STATIC_CODE))
        return GPUHAL_OK;
    size_t offset;
    size_t size;
    uint32_t count = 0;
    for (; driver->cuFuncGetParamInfo(kernel->function, count, &offset, &size) == CUDA_SUCCESS;
         count++)
        GHAL_REQUIRE(count < desc->binding_count
                         ? size == sizeof(CUdeviceptr)
                         : count == desc->binding_count && size <= desc->scalar_size,
                     "parameter %u of %s, of %zu bytes, does not fit %u bindings and then one "
                     "block of %u bytes of scalars",
                     count, desc->entry, size, desc->binding_count, desc->scalar_size);
#else
    (void)kernel;
    (void)desc;
#endif
    return GPUHAL_OK;
}

static gpuhal_status configure(cuda_hip_kernel *kernel, const gpuhal_kernel_desc *desc) {
    GHAL_TRY(check_parameters(kernel, desc));
    const cuda_driver *driver = kernel->device->driver;
    /* Code written for an older card has no way to wait for the kernel before it. */
    int written_for = 0;
    GHAL_TRY(CUDA_CALL(driver, cuFuncGetAttribute, &written_for, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                       kernel->function));
    kernel->overlaps =
        kernel->device->overlaps && written_for >= 90 && (desc->flags & GPUHAL_KERNEL_OVERLAP);
    int declared = 0;
    GHAL_TRY(CUDA_CALL(driver, cuFuncGetAttribute, &declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                       kernel->function));
    GHAL_TRY(CUDA_CALL(driver, cuFuncSetAttribute, kernel->function,
                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       kernel->device->max_shared_size - declared));
    if (!kernel->overlaps)
        return GPUHAL_OK;
    /* Kernels share a multiprocessor only if they split its cache the same way. */
    return CUDA_CALL(driver, cuFuncSetAttribute, kernel->function,
                     CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                     CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
}
