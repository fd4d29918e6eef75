/* Kernels take their parameters as they do in OpenCL. */
#include "backends/level_zero/objects.h"

#include "backends/common/workgroup.h"
#include "platform/error.h"
#include "platform/numbers.h"

static gpuhal_status configure(zero_kernel *kernel, const gpuhal_kernel_desc *desc) {
    const zero_driver *driver = kernel->device->driver;
    ze_kernel_properties_t found = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    GHAL_TRY(ZERO_CALL(driver, zeKernelGetProperties, kernel->handle, &found));
    GHAL_TRY(ghal_signature_match(&kernel->signature, desc, found.numKernelArgs));
    const size_t required[] = {found.requiredGroupSizeX, found.requiredGroupSizeY,
                               found.requiredGroupSizeZ};
    GHAL_TRY(ghal_check_required_size(desc, required));
    kernel->declared_shared_size =
        ghal_min(found.localMemSize, kernel->device->adapter->limits.maxSharedLocalMemory);
    const uint32_t *size = desc->local_size;
    return ZERO_CALL(driver, zeKernelSetGroupSize, kernel->handle, size[0], size[1], size[2]);
}

static gpuhal_status prepare(zero_kernel *kernel, const gpuhal_kernel_desc *desc) {
    void *module;
    GHAL_TRY(ghal_modules_get(&kernel->device->modules, desc, &module, &kernel->own_module));
    ze_kernel_desc_t named = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = desc->entry};
    ze_kernel_handle_t handle;
    ze_result_t result = kernel->device->driver->zeKernelCreate(module, &named, &handle);
    if (result == ZE_RESULT_ERROR_INVALID_KERNEL_NAME)
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "the code has no kernel named '%s'", desc->entry);
    GHAL_TRY(zero_check(result, "zeKernelCreate"));
    kernel->handle = handle;
    return configure(kernel, desc);
}

static void destroy(void *state) {
    zero_kernel *kernel = state;
    if (kernel->handle)
        kernel->device->driver->zeKernelDestroy(kernel->handle);
    if (kernel->own_module)
        ghal_zero_module_maker.release(kernel->device, kernel->own_module);
    pthread_mutex_destroy(&kernel->lock);
    gpuhal_host_free(kernel->device->context, kernel);
}

gpuhal_status ghal_zero_create_kernel(void *device, const gpuhal_kernel_desc *desc, void **kernel) {
    if (desc->language != GPUHAL_LANGUAGE_SPIRV)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "a Level Zero kernel's language is SPIR-V");
    zero_device *owner = device;
    zero_kernel *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = owner;
    pthread_mutex_init(&made->lock, NULL);
    gpuhal_status status = prepare(made, desc);
    if (status == GPUHAL_OK)
        *kernel = made;
    else
        destroy(made);
    return status;
}

static gpuhal_status append(ze_command_list_handle_t list, const gpuhal_command *command) {
    const zero_kernel *kernel = command->kernel;
    const zero_driver *driver = kernel->device->driver;
    ghal_bound_memory bindings[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < command->range_count; i++)
        bindings[i] = (ghal_bound_memory){zero_address(&command->ranges[i]), 0};
    ghal_argument arguments[GHAL_MAX_ARGUMENTS];
    uint32_t count = ghal_signature_arguments(kernel->signature, command, bindings, arguments);
    for (uint32_t i = 0; i < count; i++)
        GHAL_TRY(ZERO_CALL(driver, zeKernelSetArgumentValue, kernel->handle, i, arguments[i].size,
                           arguments[i].value));
    ze_group_count_t groups = {command->group_count[0], command->group_count[1],
                               command->group_count[2]};
    return ZERO_CALL(driver, zeCommandListAppendLaunchKernel, list, kernel->handle, &groups, NULL,
                     0, NULL);
}

gpuhal_status ghal_zero_launch(ze_command_list_handle_t list, const gpuhal_command *command) {
    zero_kernel *kernel = command->kernel;
    if (kernel->signature.takes_shared)
        GHAL_TRY(ghal_check_shared_size(command->shared_size, kernel->declared_shared_size,
                                        kernel->device->adapter->limits.maxSharedLocalMemory));
    pthread_mutex_lock(&kernel->lock);
    gpuhal_status status = append(list, command);
    pthread_mutex_unlock(&kernel->lock);
    return status;
}

static uint64_t native(void *state) {
    return (uintptr_t)((zero_kernel *)state)->handle;
}

const gpuhal_kernel_vtable ghal_zero_kernel_vtable = {
    .struct_size = sizeof(gpuhal_kernel_vtable), .destroy = destroy, .native = native};
