/* Events. */
#include "backends/common/timing.h"

gpuhal_status TWIN(create_event)(void *device, const gpuhal_event_desc *desc, void **event) {
    twin_device *owner = device;
    twin_event *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *made = (twin_event){owner, (twin_event_handle)(uintptr_t)desc->native, !desc->native};
    gpuhal_status status = GPUHAL_OK;
    if (made->owned) {
        unsigned flags = desc->flags & GPUHAL_EVENT_TIMING
                             ? EITHER(CU_EVENT_DEFAULT, hipEventDefault)
                             : EITHER(CU_EVENT_DISABLE_TIMING, hipEventDisableTiming);
        twin_scope scope = twin_enter(owner);
        status = twin_leave(
            owner, scope,
            TWIN_CALL(owner, cuEventCreate, hipEventCreateWithFlags, &made->handle, flags));
    }
    if (status == GPUHAL_OK)
        *event = made;
    else
        gpuhal_host_free(owner->context, made);
    return status;
}

static void event_destroy(void *state) {
    twin_event *event = state;
    if (event->owned)
        TWIN_CLEAN_UP(event->device, cuEventDestroy, hipEventDestroy, event->handle);
    gpuhal_host_free(event->device->context, event);
}

static uint64_t event_native(void *state) {
    return (uintptr_t)((twin_event *)state)->handle;
}

/* The driver has no wait with a timeout. */
static gpuhal_status poll_until(const twin_event *event, uint64_t deadline) {
    const twin_device *device = event->device;
    twin_result result;
    while ((result = TWIN_RAW(device, cuEventQuery, hipEventQuery, event->handle)) ==
           EITHER(CUDA_ERROR_NOT_READY, hipErrorNotReady))
        if (!ghal_pause_until(deadline))
            return GPUHAL_NOT_READY;
    return TWIN_CHECK(device, result, cuEventQuery, hipEventQuery);
}

static gpuhal_status event_wait(void *state, uint64_t timeout) {
    twin_event *event = state;
    twin_scope scope = twin_enter(event->device);
    return twin_leave(event->device, scope,
                      timeout == GPUHAL_FOREVER ? TWIN_CALL(event->device, cuEventSynchronize,
                                                            hipEventSynchronize, event->handle)
                                                : poll_until(event, ghal_deadline(timeout)));
}

static gpuhal_status event_elapsed(void *start, void *end, double *seconds) {
    const twin_event *first = start;
    const twin_event *second = end;
    float milliseconds = 0;
    twin_scope scope = twin_enter(first->device);
    gpuhal_status status = TWIN_CALL(first->device, event_elapsed_time, hipEventElapsedTime,
                                     &milliseconds, first->handle, second->handle);
    *seconds = milliseconds * 1e-3;
    return twin_leave(first->device, scope, status);
}

const gpuhal_event_vtable TWIN(event_vtable) = {.struct_size = sizeof(gpuhal_event_vtable),
                                                .destroy = event_destroy,
                                                .native = event_native,
                                                .wait = event_wait,
                                                .elapsed = event_elapsed};
