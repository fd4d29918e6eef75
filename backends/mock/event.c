/* An event has fired when its queue has done a given number of items. */
#include "backends/mock/queue.h"

gpuhal_status ghal_mock_create_event(void *object, const gpuhal_event_desc *desc, void **event) {
    ghal_mock_device *device = object;
    GHAL_TRY(ghal_mock_call(device, GPUHAL_MOCK_CREATE_EVENT, 0));
    if (desc->flags & GPUHAL_EVENT_BORROW)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "the mock has no native event to borrow");
    mock_event *made = gpuhal_host_allocate(device->mock->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = device;
    ghal_mock_count_live(device->mock, GPUHAL_MOCK_LIVE_EVENTS, 1);
    *event = made;
    return GPUHAL_OK;
}

static void destroy_event(void *object) {
    mock_event *event = object;
    gpuhal_mock *mock = lock(event->device);
    ghal_mock_release_queue(event->recorded.queue);
    unlock(mock, GPUHAL_OK);
    gpuhal_host_free(mock->context, event);
    ghal_mock_count_live(mock, GPUHAL_MOCK_LIVE_EVENTS, -1);
}

static gpuhal_status wait_on_host(void *object, uint64_t timeout) {
    mock_event *event = object;
    gpuhal_mock *mock = lock(event->device);
    return unlock(mock, ghal_mock_await(event->recorded, timeout));
}

static gpuhal_status elapsed(void *start, void *end, double *seconds) {
    const mock_event *first = start;
    GHAL_TRY(ghal_mock_call(first->device, GPUHAL_MOCK_ELAPSED, 0));
    *seconds = (double)(int64_t)(((mock_event *)end)->time - first->time) * 1e-9;
    return GPUHAL_OK;
}

const gpuhal_event_vtable ghal_mock_event_vtable = {
    .struct_size = sizeof(gpuhal_event_vtable),
    .destroy = destroy_event,
    .wait = wait_on_host,
    .elapsed = elapsed,
};
