/* Launching a kernel. A cl_mem has no offset, so a kernel either takes one beside it, or gets a
 * window: a sub-buffer, or a copy where the driver allows no sub-buffer at that place. */
#include "backends/opencl/objects.h"

#include "backends/common/workgroup.h"
#include "platform/error.h"
#include "platform/ranges.h"

#include <inttypes.h>

typedef struct window {
    cl_mem handle; /* NULL where the buffer itself will do */
    bool is_copy;
} window;

static bool overlaps_a_write(const gpuhal_command *command, uint32_t index) {
    const gpuhal_range *own = &command->ranges[index];
    for (uint32_t i = 0; i < command->range_count; i++) {
        const gpuhal_range *other = &command->ranges[i];
        if (i != index && other->buffer == own->buffer && other->access != GPUHAL_ACCESS_READ &&
            ghal_overlap(own->offset, own->size, other->offset, other->size))
            return true;
    }
    return false;
}

static gpuhal_status open_window(const opencl_queue *queue, const gpuhal_command *command,
                                 uint32_t index, window *opened) {
    const opencl_driver *driver = queue->device->driver;
    const gpuhal_range *range = &command->ranges[index];
    cl_buffer_region region = {opencl_offset(range), (size_t)range->size};
    if (!region.origin)
        return GPUHAL_OK;
    /* A driver is not trusted to refuse a misaligned one cleanly, nor to do without `result`. */
    cl_int result;
    if (region.origin % queue->device->adapter->sub_buffer_alignment == 0)
        opened->handle = driver->clCreateSubBuffer(opencl_memory(range), 0,
                                                   CL_BUFFER_CREATE_TYPE_REGION, &region, &result);
    if (opened->handle)
        return GPUHAL_OK;
    if (range->access != GPUHAL_ACCESS_READ && overlaps_a_write(command, index))
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "the driver has no sub-buffer at offset %" PRIu64 ", and binding %u "
                         "overlaps another that is written; use GPUHAL_KERNEL_OFFSETS",
                         range->offset, index);
    opened->is_copy = true;
    GHAL_TRY(
        ghal_opencl_allocate(queue->device, CL_MEM_READ_WRITE, region.size, NULL, &opened->handle));
    return OPENCL_CALL(driver, clEnqueueCopyBuffer, queue->handle, opencl_memory(range),
                       opened->handle, region.origin, 0, region.size, 0, NULL, NULL);
}

gpuhal_status ghal_opencl_set_arguments(const opencl_kernel *kernel, const gpuhal_command *command,
                                        const ghal_bound_memory *bindings) {
    ghal_argument arguments[GHAL_MAX_ARGUMENTS];
    uint32_t count = ghal_signature_arguments(kernel->signature, command, bindings, arguments);
    for (uint32_t i = 0; i < count; i++)
        GHAL_TRY(OPENCL_CALL(kernel->device->driver, clSetKernelArg, kernel->handle, i,
                             arguments[i].size, arguments[i].value));
    return GPUHAL_OK;
}

static gpuhal_status launch(const opencl_queue *queue, const gpuhal_command *command,
                            const window *windows) {
    const opencl_driver *driver = queue->device->driver;
    const opencl_kernel *kernel = command->kernel;
    ghal_bound_memory bindings[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < command->range_count; i++) {
        cl_mem memory = windows[i].handle ? windows[i].handle : opencl_memory(&command->ranges[i]);
        bindings[i] = (ghal_bound_memory){memory, opencl_offset(&command->ranges[i])};
    }
    GHAL_TRY(ghal_opencl_set_arguments(kernel, command, bindings));
    size_t global_size[3];
    for (int axis = 0; axis < 3; axis++)
        global_size[axis] = command->group_count[axis] * kernel->local_size[axis];
    return OPENCL_CALL(driver, clEnqueueNDRangeKernel, queue->handle, kernel->handle, 3, NULL,
                       global_size, kernel->local_size, 0, NULL, NULL);
}

static gpuhal_status launch_through(const opencl_queue *queue, const gpuhal_command *command,
                                    window *windows) {
    opencl_kernel *kernel = command->kernel;
    for (uint32_t i = 0; i < command->range_count && !kernel->signature.takes_offsets; i++)
        GHAL_TRY(open_window(queue, command, i, &windows[i]));
    pthread_mutex_lock(&kernel->lock);
    gpuhal_status status = launch(queue, command, windows);
    pthread_mutex_unlock(&kernel->lock);
    GHAL_TRY(status);
    for (uint32_t i = 0; i < command->range_count; i++) {
        const gpuhal_range *range = &command->ranges[i];
        if (windows[i].is_copy && range->access != GPUHAL_ACCESS_READ)
            GHAL_TRY(OPENCL_CALL(queue->device->driver, clEnqueueCopyBuffer, queue->handle,
                                 windows[i].handle, opencl_memory(range), 0, opencl_offset(range),
                                 (size_t)range->size, 0, NULL, NULL));
    }
    return GPUHAL_OK;
}

gpuhal_status ghal_opencl_dispatch(const opencl_queue *queue, const gpuhal_command *command) {
    const opencl_kernel *kernel = command->kernel;
    if (kernel->signature.takes_shared)
        GHAL_TRY(ghal_check_shared_size(command->shared_size, kernel->declared_shared_size,
                                        kernel->device->local_memory_size));
    window windows[GPUHAL_MAX_BINDINGS] = {0};
    gpuhal_status status = launch_through(queue, command, windows);
    /* The driver keeps each until its commands have run. */
    for (uint32_t i = 0; i < command->range_count; i++)
        if (windows[i].handle)
            queue->device->driver->clReleaseMemObject(windows[i].handle);
    return status;
}
