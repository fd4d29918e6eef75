/* Events. */
#include "backends/common/timing.h"

gpuhal_status API(create_event)(void *device, const gpuhal_event_desc *desc, void **event) {
    cuda_hip_device *owner = device;
    cuda_hip_event *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *made = (cuda_hip_event){owner, (cuda_hip_event_handle)(uintptr_t)desc->native, !desc->native};
    gpuhal_status status = GPUHAL_OK;
    if (made->owned) {
        unsigned flags = desc->flags & GPUHAL_EVENT_TIMING
                             ? EITHER(CU_EVENT_DEFAULT, hipEventDefault)
                             : EITHER(CU_EVENT_DISABLE_TIMING, hipEventDisableTiming);
        cuda_hip_scope scope = cuda_hip_enter(owner);
        status = cuda_hip_leave(
            owner, scope,
            CUDA_HIP_CALL(owner, cuEventCreate, hipEventCreateWithFlags, &made->handle, flags));
    }
    if (status == GPUHAL_OK)
        *event = made;
    else
        gpuhal_host_free(owner->context, made);
    return status;
}

static void event_destroy(void *state) {
    cuda_hip_event *event = state;
    if (event->owned)
        CUDA_HIP_CLEAN_UP(event->device, cuEventDestroy, hipEventDestroy, event->handle);
    gpuhal_host_free(event->device->context, event);
}

static uint64_t event_native(void *state) {
    return (uintptr_t)((cuda_hip_event *)state)->handle;
}

/* The driver has no wait with a timeout. */
static gpuhal_status poll_until(const cuda_hip_event *event, uint64_t deadline) {
    const cuda_hip_device *device = event->device;
    cuda_hip_result result;
    while ((result = CUDA_HIP_RAW(device, cuEventQuery, hipEventQuery, event->handle)) ==
           EITHER(CUDA_ERROR_NOT_READY, hipErrorNotReady))
        if (!ghal_pause_until(deadline))
            return GPUHAL_NOT_READY;
    return CUDA_HIP_CHECK(device, result, cuEventQuery, hipEventQuery);
}

static gpuhal_status event_wait(void *state, uint64_t timeout) {
    cuda_hip_event *event = state;
    cuda_hip_scope scope = cuda_hip_enter(event->device);
    return cuda_hip_leave(
        event->device, scope,
        timeout == GPUHAL_FOREVER
            ? CUDA_HIP_CALL(event->device, cuEventSynchronize, hipEventSynchronize, event->handle)
            : poll_until(event, ghal_deadline(timeout)));
}

static gpuhal_status event_elapsed(void *start, void *end, double *seconds) {
    const cuda_hip_event *first = start;
    const cuda_hip_event *second = end;
    float milliseconds = 0;
    cuda_hip_scope scope = cuda_hip_enter(first->device);
    gpuhal_status status = CUDA_HIP_CALL(first->device, event_elapsed_time, hipEventElapsedTime,
                                         &milliseconds, first->handle, second->handle);
    *seconds = milliseconds * 1e-3;
    return cuda_hip_leave(first->device, scope, status);
}

const gpuhal_event_vtable API(event_vtable) = {.struct_size = sizeof(gpuhal_event_vtable),
                                               .destroy = event_destroy,
                                               .native = event_native,
                                               .wait = event_wait,
                                               .elapsed = event_elapsed};
