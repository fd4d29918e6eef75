/* An event is a point on a queue's timeline. It has a shared event of its own only when the caller
 * lends or asks for one, which each record then raises by one. */
#include "backends/metal/objects.h"

#include "backends/common/timing.h"
#include "platform/numbers.h"

typedef struct metal_event {
    metal_device *device;
    metal_timeline *timeline; /* NULL until it is recorded */
    uint64_t number;
    bool timing;
    mtl_commands *timed; /* the command buffer whose end is its time */

    mtl_event *_Atomic handle;
    uint64_t value; /* what the last record signals to `handle` */
} metal_event;

gpuhal_status ghal_metal_create_event(void *device, const gpuhal_event_desc *desc, void **event) {
    metal_device *owner = device;
    metal_event *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = owner;
    made->timing = desc->flags & GPUHAL_EVENT_TIMING;
    atomic_init(&made->handle, ghal_mtl_retain((void *)(uintptr_t)desc->native));
    *event = made;
    return GPUHAL_OK;
}

static void destroy(void *state) {
    metal_event *event = state;
    ghal_metal_timeline_release(event->timeline);
    ghal_mtl_release(event->timed);
    ghal_mtl_release(event->handle);
    gpuhal_host_free(event->device->context, event);
}

static uint64_t native(void *state) {
    metal_event *event = state;
    if (!event->handle) {
        mtl_event *none = NULL;
        mtl_event *made = ghal_mtl_new_event(event->device->handle);
        if (!atomic_compare_exchange_strong(&event->handle, &none, made))
            ghal_mtl_release(made);
    }
    return (uintptr_t)event->handle;
}

/* Metal gives no time to a command buffer that has no work. */
static gpuhal_status keep_for_timing(metal_queue *queue, metal_event *event) {
    const mtl_dispatch nothing = {.pipeline = queue->device->helpers[METAL_DO_NOTHING],
                                  .group_count = {1, 1, 1},
                                  .local_size = {1, 1, 1}};
    if (!queue->open_count)
        GHAL_TRY(ghal_metal_encode_dispatch(queue, &nothing));
    ghal_mtl_release(event->timed);
    event->timed = ghal_mtl_retain(queue->open);
    return GPUHAL_OK;
}

static gpuhal_status signal_handle(metal_queue *queue, metal_event *event) {
    GHAL_TRY(ghal_metal_open_between_encoders(queue));
    event->value = ghal_max(event->value, ghal_mtl_event_value(event->handle)) + 1;
    ghal_mtl_encode_signal(queue->open, event->handle, event->value);
    ghal_metal_commit(queue);
    return GPUHAL_OK;
}

gpuhal_status ghal_metal_encode_record(metal_queue *queue, void *state) {
    metal_event *event = state;
    if (event->timing)
        GHAL_TRY(keep_for_timing(queue, event));
    GHAL_TRY(event->handle ? signal_handle(queue, event) : ghal_metal_commit_all(queue));
    metal_timeline *earlier = event->timeline;
    event->timeline = ghal_metal_timeline_retain(queue->timeline);
    event->number = queue->committed;
    ghal_metal_timeline_release(earlier);
    return GPUHAL_OK;
}

gpuhal_status ghal_metal_encode_wait(metal_queue *queue, void *state) {
    const metal_event *event = state;
    metal_timeline *timeline = event->timeline;
    if (timeline == queue->timeline ||
        (timeline && ghal_metal_timeline_wait(timeline, event->number, 0)))
        return GPUHAL_OK;
    GHAL_TRY(ghal_metal_open_between_encoders(queue));
    ghal_mtl_encode_wait(queue->open, timeline ? timeline->signal : event->handle,
                         timeline ? event->number : 1);
    return GPUHAL_OK;
}

/* A lent event that was not recorded here fires when its value leaves zero. */
static gpuhal_status poll_lent(const metal_event *event, uint64_t deadline) {
    while (!ghal_mtl_event_value(event->handle))
        if (!ghal_pause_until(deadline))
            return GPUHAL_NOT_READY;
    return GPUHAL_OK;
}

static gpuhal_status wait_on_host(void *state, uint64_t timeout) {
    const metal_event *event = state;
    if (!event->timeline)
        return poll_lent(event, ghal_deadline(timeout));
    /* Once the GPU has signalled, others may have seen that, and its report is moments away. */
    if (ghal_mtl_event_value(event->timeline->signal) >= event->number ||
        (event->value && ghal_mtl_event_value(event->handle) == event->value))
        timeout = GPUHAL_FOREVER;
    if (!ghal_metal_timeline_wait(event->timeline, event->number, timeout))
        return GPUHAL_NOT_READY;
    return ghal_metal_timeline_take_failure(event->timeline, event->number);
}

static gpuhal_status elapsed(void *start, void *end, double *seconds) {
    const metal_event *first = start;
    const metal_event *second = end;
    GHAL_REQUIRE(first->timed && second->timed, "a lent event has no time until it is recorded");
    *seconds = ghal_mtl_end_time(second->timed) - ghal_mtl_end_time(first->timed);
    return GPUHAL_OK;
}

const gpuhal_event_vtable ghal_metal_event_vtable = {.struct_size = sizeof(gpuhal_event_vtable),
                                                     .destroy = destroy,
                                                     .native = native,
                                                     .wait = wait_on_host,
                                                     .elapsed = elapsed};
