#include "core/handles.h"

#include "platform/clock.h"
#include "platform/descriptor.h"

struct gpuhal_event {
    ghal_object object;
    void *impl;
    uint32_t flags;
    bool recorded;
    gpuhal_queue *queue; /* where it was last recorded, and as which of that queue's calls */
    uint64_t serial;
    uint64_t host_time; /* stands in for a timestamp where the backend has none */
};

static const gpuhal_event_vtable *vtable_of(const gpuhal_event *event) {
    return &event->object.device->backend->event;
}

static void destroy_event(ghal_object *object) {
    gpuhal_event *event = (gpuhal_event *)object;
    vtable_of(event)->destroy(event->impl);
    ghal_queue_unreference(event->queue);
}

gpuhal_status gpuhal_event_create(gpuhal_device *device, const gpuhal_event_desc *desc,
                                  gpuhal_event **event) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_REQUIRE_GIVEN(event);
    *event = NULL;
    GHAL_REQUIRE_GIVEN(device);
    gpuhal_event_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    GHAL_REQUIRE_FLAGS(d.flags, GPUHAL_EVENT_BORROW | GPUHAL_EVENT_TIMING);
    GHAL_REQUIRE(!d.native == !(d.flags & GPUHAL_EVENT_BORROW),
                 "a native event and GPUHAL_EVENT_BORROW go together");
    GHAL_TRY(ghal_device_check(device));

    gpuhal_event *made = ghal_object_create(device, sizeof *made, destroy_event);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = device->backend->device.create_event(device->impl, &d, &made->impl);
    if (ghal_device_note(device, status) != GPUHAL_OK)
        return ghal_object_abandon(&made->object, status);
    made->flags = d.flags;
    made->recorded = d.native != 0;
    *event = made;
    return GPUHAL_OK;
}

void gpuhal_event_release(gpuhal_event *event) {
    ghal_object_release((ghal_object *)event);
}

uint64_t gpuhal_event_native(const gpuhal_event *event) {
    if (!ghal_object_is_live((const ghal_object *)event))
        return 0;
    return vtable_of(event)->native ? vtable_of(event)->native(event->impl) : 0;
}

static gpuhal_status check_pair(const gpuhal_queue *queue, const gpuhal_event *event,
                                const char *caller) {
    GHAL_REQUIRE(queue && event, "%s: %s is NULL", caller, queue ? "event" : "queue");
    GHAL_REQUIRE(event->object.device == queue->device, "the event is on another device (%s)",
                 event->object.device->info.id);
    return ghal_queue_check_live(queue, caller);
}

gpuhal_status gpuhal_queue_record(gpuhal_queue *queue, gpuhal_event *event) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_TRY(check_pair(queue, event, __func__));
    gpuhal_log(queue->context, GPUHAL_LOG_TRACE, "queue %p records event %p", (void *)queue,
               (void *)event);
    if ((event->flags & GPUHAL_EVENT_TIMING) && !vtable_of(event)->elapsed) {
        GHAL_TRY(ghal_queue_drain(queue));
        event->host_time = ghal_now();
    }
    ghal_queue_lock(queue, GHAL_WORK_RECORD);
    gpuhal_status status = queue->vtable->record(queue->impl, event->impl);
    uint64_t serial = ghal_queue_unlock(queue);
    GHAL_TRY(ghal_device_note(queue->device, status));
    event->recorded = true;
    /* The caller may record a borrowed event elsewhere, so its firing proves nothing here. */
    if (event->queue != queue && !(event->flags & GPUHAL_EVENT_BORROW)) {
        ghal_queue_unreference(event->queue);
        event->queue = ghal_queue_reference(queue);
    }
    event->serial = serial;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_queue_wait(gpuhal_queue *queue, gpuhal_event *event) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_TRY(check_pair(queue, event, __func__));
    GHAL_REQUIRE(event->recorded, "the event was never recorded");
    gpuhal_log(queue->context, GPUHAL_LOG_TRACE, "queue %p waits for event %p", (void *)queue,
               (void *)event);
    ghal_queue_lock(queue, GHAL_WORK_WAIT);
    gpuhal_status status = queue->vtable->wait(queue->impl, event->impl);
    ghal_queue_unlock(queue);
    return ghal_device_note(queue->device, status);
}

gpuhal_status gpuhal_event_wait(gpuhal_event *event, uint64_t timeout) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_REQUIRE_GIVEN(event);
    gpuhal_device *device = event->object.device;
    GHAL_TRY(ghal_device_check(device));
    GHAL_REQUIRE(event->recorded, "the event was never recorded");
    gpuhal_log(device->context, GPUHAL_LOG_TRACE, "host waits for event %p", (void *)event);
    gpuhal_status status = ghal_device_note(device, vtable_of(event)->wait(event->impl, timeout));
    if (status == GPUHAL_NOT_READY)
        return GHAL_FAIL(status, "the event has not fired yet");
    GHAL_TRY(status);
    if (event->queue)
        ghal_queue_saw_finish(event->queue, event->serial);
    ghal_reap(device, 0);
    return event->queue ? ghal_queue_take_failure(event->queue) : GPUHAL_OK;
}

gpuhal_status gpuhal_event_query(gpuhal_event *event) {
    return gpuhal_event_wait(event, 0);
}

gpuhal_status gpuhal_event_elapsed(gpuhal_event *start, gpuhal_event *end, double *seconds) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_REQUIRE_GIVEN(start);
    GHAL_REQUIRE_GIVEN(end);
    GHAL_REQUIRE_GIVEN(seconds);
    GHAL_REQUIRE(start->object.device == end->object.device, "the events are on different devices");
    GHAL_REQUIRE(start->flags & end->flags & GPUHAL_EVENT_TIMING,
                 "both events need GPUHAL_EVENT_TIMING");
    GHAL_TRY(gpuhal_event_wait(start, GPUHAL_FOREVER));
    GHAL_TRY(gpuhal_event_wait(end, GPUHAL_FOREVER));
    if (vtable_of(start)->elapsed)
        return ghal_device_note(start->object.device,
                                vtable_of(start)->elapsed(start->impl, end->impl, seconds));
    *seconds = (double)(int64_t)(end->host_time - start->host_time) * 1e-9;
    return GPUHAL_OK;
}
