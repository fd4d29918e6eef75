#include "backends/opencl/objects.h"

#include "backends/common/workgroup.h"
#include "platform/error.h"

static gpuhal_status find_function(opencl_kernel *kernel, const gpuhal_kernel_desc *desc) {
    opencl_device *device = kernel->device;
    void *program;
    void *own = NULL;
    GHAL_TRY(ghal_modules_get(&device->programs, desc, &program, &own));
    cl_int result;
    kernel->handle = device->driver->clCreateKernel(program, desc->entry, &result);
    if (own)
        device->driver->clReleaseProgram(own); /* the kernel keeps it */
    if (result == CL_INVALID_KERNEL_NAME)
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "the code has no kernel named '%s'", desc->entry);
    return opencl_check(result, "clCreateKernel");
}

/* The driver checks each argument against its parameter, so blank ones find a mismatch now. */
static bool takes_blanks(const opencl_kernel *kernel, const gpuhal_kernel_desc *desc) {
    static const uint64_t zeros[GPUHAL_MAX_SCALAR_SIZE / sizeof(uint64_t)];
    static const ghal_bound_memory nothing[GPUHAL_MAX_BINDINGS];
    const gpuhal_command blank = {
        .range_count = desc->binding_count, .scalar_size = desc->scalar_size, .scalars = zeros};
    return ghal_opencl_set_arguments(kernel, &blank, nothing) == GPUHAL_OK;
}

static gpuhal_status check_parameters(opencl_kernel *kernel, const gpuhal_kernel_desc *desc) {
    cl_uint count;
    GHAL_TRY(OPENCL_CALL(kernel->device->driver, clGetKernelInfo, kernel->handle,
                         CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    GHAL_TRY(ghal_signature_match(&kernel->signature, desc, count));
    return takes_blanks(kernel, desc) ? GPUHAL_OK : ghal_signature_refuse(desc, count);
}

static gpuhal_status check_workgroup(opencl_kernel *kernel, const gpuhal_kernel_desc *desc) {
    const opencl_device *device = kernel->device;
    size_t required[3];
    cl_ulong declared;
    GHAL_TRY(OPENCL_CALL(device->driver, clGetKernelWorkGroupInfo, kernel->handle,
                         device->adapter->handle, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                         sizeof required, required, NULL));
    GHAL_TRY(OPENCL_CALL(device->driver, clGetKernelWorkGroupInfo, kernel->handle,
                         device->adapter->handle, CL_KERNEL_LOCAL_MEM_SIZE, sizeof declared,
                         &declared, NULL));
    GHAL_TRY(ghal_check_required_size(desc, required));
    for (int axis = 0; axis < 3; axis++)
        kernel->local_size[axis] = desc->local_size[axis];
    if (declared > device->local_memory_size)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "%s declares more local memory than the device has",
                         desc->entry);
    kernel->declared_shared_size = declared;
    return GPUHAL_OK;
}

static void destroy(void *state) {
    opencl_kernel *kernel = state;
    if (kernel->handle)
        kernel->device->driver->clReleaseKernel(kernel->handle);
    pthread_mutex_destroy(&kernel->lock);
    gpuhal_host_free(kernel->device->context, kernel);
}

static gpuhal_status prepare(opencl_kernel *kernel, const gpuhal_kernel_desc *desc) {
    GHAL_TRY(find_function(kernel, desc));
    GHAL_TRY(check_workgroup(kernel, desc));
    return check_parameters(kernel, desc);
}

gpuhal_status ghal_opencl_create_kernel(void *device, const gpuhal_kernel_desc *desc,
                                        void **kernel) {
    if (desc->language != GPUHAL_LANGUAGE_OPENCL_C)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "an OpenCL kernel's language is OpenCL C");
    opencl_device *owner = device;
    opencl_kernel *made = gpuhal_host_allocate(owner->context, sizeof *made);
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

static uint64_t native(void *state) {
    return (uintptr_t)((opencl_kernel *)state)->handle;
}

const gpuhal_kernel_vtable ghal_opencl_kernel_vtable = {
    .struct_size = sizeof(gpuhal_kernel_vtable), .destroy = destroy, .native = native};
