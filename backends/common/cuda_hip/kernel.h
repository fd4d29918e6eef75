/* Kernels, and the modules that they come from. */
#include "platform/error.h"

#include <string.h>

/* The vendor defines these. The last two run with the device current. */
static gpuhal_status check_language(const gpuhal_kernel_desc *desc);
static gpuhal_status load_module(const cuda_hip_device *device, const gpuhal_kernel_desc *desc,
                                 cuda_hip_module *module);
static gpuhal_status configure(cuda_hip_kernel *kernel, const gpuhal_kernel_desc *desc);

/* The driver is given no size: text has to end in NUL, and a binary has to be aligned. */
static gpuhal_status copy_image(const cuda_hip_device *device, const gpuhal_kernel_desc *desc,
                                void **image) {
    *image = gpuhal_host_allocate(device->context, desc->code_size + 1);
    if (!*image)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    memcpy(*image, desc->code, desc->code_size);
    return GPUHAL_OK;
}

static bool loads_in_place(const gpuhal_kernel_desc *desc) {
    return desc->language == EITHER(GPUHAL_LANGUAGE_CUBIN, GPUHAL_LANGUAGE_HSACO) &&
           (desc->flags & GPUHAL_KERNEL_STATIC_CODE) &&
           (uintptr_t)desc->code % sizeof(uint64_t) == 0;
}

static void free_module(const cuda_hip_device *device, cuda_hip_module *module) {
    gpuhal_host_free(device->context, module->image);
    gpuhal_host_free(device->context, module);
}

static void release_module(void *owner, void *loaded) {
    const cuda_hip_device *device = owner;
    cuda_hip_module *module = loaded;
    CUDA_HIP_CLEAN_UP(device, cuModuleUnload, hipModuleUnload, module->handle);
    free_module(device, module);
}

static gpuhal_status build_module(void *owner, const gpuhal_kernel_desc *desc, void **loaded) {
    const cuda_hip_device *device = owner;
    cuda_hip_module *module = gpuhal_host_allocate(device->context, sizeof *module);
    if (!module)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = load_module(device, desc, module);
    if (status == GPUHAL_OK)
        *loaded = module;
    else
        free_module(device, module);
    return status;
}

const ghal_module_maker API(module_maker) = {build_module, release_module};

static gpuhal_status prepare(cuda_hip_kernel *kernel, const gpuhal_kernel_desc *desc) {
    cuda_hip_device *device = kernel->device;
    void *loaded;
    GHAL_TRY(ghal_modules_get(&device->modules, desc, &loaded, &kernel->own_module));
    const cuda_hip_module *module = loaded;
    cuda_hip_result result = CUDA_HIP_RAW(device, cuModuleGetFunction, hipModuleGetFunction,
                                          &kernel->function, module->handle, desc->entry);
    gpuhal_status status =
        CUDA_HIP_CHECK(device, result, cuModuleGetFunction, hipModuleGetFunction);
    if (result == EITHER(CUDA_ERROR_NOT_FOUND, hipErrorNotFound))
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND,
                         "the code has no kernel named '%s' (is it extern \"C\"?)", desc->entry);
    GHAL_TRY(status);
    return configure(kernel, desc);
}

static void destroy(void *state) {
    cuda_hip_kernel *kernel = state;
    if (kernel->own_module)
        release_module(kernel->device, kernel->own_module);
    gpuhal_host_free(kernel->device->context, kernel);
}

gpuhal_status API(create_kernel)(void *device, const gpuhal_kernel_desc *desc, void **kernel) {
    GHAL_TRY(check_language(desc));
    cuda_hip_device *owner = device;
    cuda_hip_kernel *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = owner;
    memcpy(made->local_size, desc->local_size, sizeof made->local_size);
    cuda_hip_scope scope = cuda_hip_enter(owner);
    gpuhal_status status = cuda_hip_leave(owner, scope, prepare(made, desc));
    if (status == GPUHAL_OK)
        *kernel = made;
    else
        destroy(made);
    return status;
}

static uint64_t native(void *state) {
    return (uintptr_t)((cuda_hip_kernel *)state)->function;
}

const gpuhal_kernel_vtable API(kernel_vtable) = {
    .struct_size = sizeof(gpuhal_kernel_vtable), .destroy = destroy, .native = native};
