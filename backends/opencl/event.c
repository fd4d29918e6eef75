#include "backends/opencl/objects.h"

#include "backends/common/timing.h"
#include "platform/error.h"

/* The event's queue is flushed, or a poll or another queue could wait for it for ever. */
static gpuhal_status borrow(opencl_event *event, cl_event handle) {
    const opencl_driver *driver = event->device->driver;
    cl_context context;
    cl_command_queue queue = NULL;
    cl_int state;
    GHAL_TRY(OPENCL_CALL(driver, clGetEventInfo, handle, CL_EVENT_CONTEXT, sizeof context, &context,
                         NULL));
    GHAL_REQUIRE(context == event->device->handle, "the cl_event belongs to another cl_context");
    GHAL_TRY(OPENCL_CALL(driver, clGetEventInfo, handle, CL_EVENT_COMMAND_EXECUTION_STATUS,
                         sizeof state, &state, NULL));
    if (state == CL_QUEUED)
        driver->clGetEventInfo(handle, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    if (queue)
        GHAL_TRY(OPENCL_CALL(driver, clFlush, queue));
    GHAL_TRY(OPENCL_CALL(driver, clRetainEvent, handle));
    event->handle = handle;
    return GPUHAL_OK;
}

gpuhal_status ghal_opencl_create_event(void *device, const gpuhal_event_desc *desc, void **event) {
    opencl_device *owner = device;
    opencl_event *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *made = (opencl_event){.device = owner, .timing = desc->flags & GPUHAL_EVENT_TIMING};
    gpuhal_status status =
        desc->native ? borrow(made, (cl_event)(uintptr_t)desc->native) : GPUHAL_OK;
    if (status == GPUHAL_OK)
        *event = made;
    else
        gpuhal_host_free(owner->context, made);
    return status;
}

static void destroy(void *state) {
    opencl_event *event = state;
    if (event->handle)
        event->device->driver->clReleaseEvent(event->handle);
    gpuhal_host_free(event->device->context, event);
}

static uint64_t native(void *state) {
    return (uintptr_t)((opencl_event *)state)->handle;
}

/* Above CL_COMPLETE while it is pending; below, the error that ended it. */
static cl_int state_of(const opencl_event *event) {
    cl_int state = CL_COMPLETE;
    cl_int result = event->device->driver->clGetEventInfo(
        event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return result == CL_SUCCESS ? state : result;
}

/* OpenCL has no wait with a timeout, and only a wait makes the work's writes visible. */
static gpuhal_status wait(void *state, uint64_t timeout) {
    const opencl_event *event = state;
    uint64_t deadline = ghal_deadline(timeout);
    while (timeout != GPUHAL_FOREVER && state_of(event) > CL_COMPLETE)
        if (!ghal_pause_until(deadline))
            return GPUHAL_NOT_READY;
    cl_int result = event->device->driver->clWaitForEvents(1, &event->handle);
    cl_int outcome = state_of(event);
    return outcome < CL_COMPLETE ? ghal_opencl_check_wait(outcome, "the event's work failed")
                                 : ghal_opencl_check_wait(result, "clWaitForEvents");
}

static gpuhal_status read_time(const opencl_event *event, cl_ulong *nanoseconds) {
    gpuhal_status status =
        OPENCL_CALL(event->device->driver, clGetEventProfilingInfo, event->handle,
                    CL_PROFILING_COMMAND_END, sizeof *nanoseconds, nanoseconds, NULL);
    if (status == GPUHAL_ERROR_UNSUPPORTED)
        return GHAL_FAIL(status, "timing needs a queue made with CL_QUEUE_PROFILING_ENABLE");
    return status;
}

static gpuhal_status elapsed(void *start, void *end, double *seconds) {
    cl_ulong first = 0;
    cl_ulong second = 0;
    GHAL_TRY(read_time(start, &first));
    GHAL_TRY(read_time(end, &second));
    *seconds = (double)(int64_t)(second - first) * 1e-9;
    return GPUHAL_OK;
}

const gpuhal_event_vtable ghal_opencl_event_vtable = {.struct_size = sizeof(gpuhal_event_vtable),
                                                      .destroy = destroy,
                                                      .native = native,
                                                      .wait = wait,
                                                      .elapsed = elapsed};
