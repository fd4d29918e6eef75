/* An event is a position in a queue: it has fired once the queue has done that many entries. */
#include "backends/cpu/queue.h"

#include "platform/clock.h"
#include "platform/error.h"

static void release_event(void *object) {
    cpu_event *event = object;
    if (atomic_fetch_sub(&event->references, 1) != 1)
        return;
    ghal_cpu_release_queue(event->recorded.queue);
    pthread_mutex_destroy(&event->mutex);
    gpuhal_host_free(event->context, event);
}

void ghal_cpu_stamp(cpu_event *event, const cpu_queue *queue, uint64_t count) {
    pthread_mutex_lock(&event->mutex);
    if (event->recorded.queue == queue && event->recorded.count == count)
        event->time = ghal_now();
    pthread_mutex_unlock(&event->mutex);
    release_event(event);
}

gpuhal_status ghal_cpu_create_event(void *context, const gpuhal_event_desc *desc, void **event) {
    if (desc->flags & GPUHAL_EVENT_BORROW)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "the CPU has no native event to borrow");
    cpu_event *made = gpuhal_host_allocate(context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->context = context;
    made->timing = desc->flags & GPUHAL_EVENT_TIMING;
    atomic_init(&made->references, 1);
    pthread_mutex_init(&made->mutex, NULL);
    *event = made;
    return GPUHAL_OK;
}

static gpuhal_status wait_on_host(void *event, uint64_t timeout) {
    return ghal_cpu_await(((cpu_event *)event)->recorded, timeout) ? GPUHAL_OK : GPUHAL_NOT_READY;
}

static gpuhal_status elapsed(void *start, void *end, double *seconds) {
    *seconds = (double)(int64_t)(((cpu_event *)end)->time - ((cpu_event *)start)->time) * 1e-9;
    return GPUHAL_OK;
}

const gpuhal_event_vtable ghal_cpu_event_vtable = {
    .struct_size = sizeof(gpuhal_event_vtable),
    .destroy = release_event,
    .wait = wait_on_host,
    .elapsed = elapsed,
};
