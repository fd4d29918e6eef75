#include "backends/level_zero/objects.h"

#include "backends/common/timing.h"
#include "platform/error.h"

gpuhal_status ghal_zero_create_event(void *device, const gpuhal_event_desc *desc, void **event) {
    zero_device *owner = device;
    zero_event *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *made = (zero_event){.device = owner,
                         .handle = (ze_event_handle_t)(uintptr_t)desc->native,
                         .timing = desc->flags & GPUHAL_EVENT_TIMING};
    *event = made;
    return GPUHAL_OK;
}

static void destroy(void *state) {
    zero_event *event = state;
    zero_drop(event->signal);
    gpuhal_host_free(event->device->context, event);
}

static uint64_t native(void *state) {
    return (uintptr_t)((zero_event *)state)->handle;
}

static gpuhal_status wait(void *state, uint64_t timeout) {
    const zero_event *event = state;
    ze_result_t result =
        event->device->driver->zeEventHostSynchronize(event->handle, ghal_driver_timeout(timeout));
    return result == ZE_RESULT_NOT_READY ? GPUHAL_NOT_READY
                                         : zero_check(result, "zeEventHostSynchronize");
}

static gpuhal_status elapsed(void *start, void *end, double *seconds) {
    const zero_event *first = start;
    const zero_event *second = end;
    if (!first->signal || !second->signal)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "a borrowed Level Zero event has no timestamp");
    const zero_adapter *adapter = first->device->adapter;
    int64_t ticks = ghal_ticks_between(*first->signal->timestamp, *second->signal->timestamp,
                                       adapter->properties.timestampValidBits);
    *seconds = (double)ticks * adapter->tick_seconds;
    return GPUHAL_OK;
}

const gpuhal_event_vtable ghal_zero_event_vtable = {.struct_size = sizeof(gpuhal_event_vtable),
                                                    .destroy = destroy,
                                                    .native = native,
                                                    .wait = wait,
                                                    .elapsed = elapsed};
