/* An event is a point on the timeline of the queue that last recorded it. */
#include "backends/vulkan/queue.h"

#include "backends/common/timing.h"
#include "platform/error.h"

#include <stdatomic.h>

typedef struct vulkan_event {
    vulkan_device *device;
    vulkan_point *point; /* `own`, or the caller's */
    vulkan_point own;
    VkQueryPool timestamp;
    atomic_bool exposed; /* the caller may read the point */
    /* A timing event stays in this queue's open batch, or else it would time the submissions. */
    vulkan_queue *holder;
} vulkan_event;

gpuhal_status ghal_vulkan_create_event(void *state, const gpuhal_event_desc *desc, void **made) {
    vulkan_device *device = state;
    bool timing = desc->flags & GPUHAL_EVENT_TIMING;
    if (timing && (desc->native || !device->physical.compute.timestamp_bits))
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "%s has no timestamps",
                         desc->native ? "a borrowed semaphore" : "the device");
    vulkan_event *event = gpuhal_host_allocate(device->context, sizeof *event);
    if (!event)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    event->device = device;
    event->point = desc->native ? (vulkan_point *)(uintptr_t)desc->native : &event->own;
    VkQueryPoolCreateInfo info = {VULKAN_TYPE(QUERY_POOL_CREATE_INFO),
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 1};
    gpuhal_status status =
        timing ? VULKAN_CALL(device, vkCreateQueryPool, &info, NULL, &event->timestamp) : GPUHAL_OK;
    if (status == GPUHAL_OK)
        *made = event;
    else
        gpuhal_host_free(device->context, event);
    return status;
}

static void destroy(void *state) {
    vulkan_event *event = state;
    VULKAN_DO(event->device, vkDestroyQueryPool, event->timestamp, NULL);
    gpuhal_host_free(event->device->context, event);
}

static gpuhal_status record_locked(vulkan_queue *queue, vulkan_event *event) {
    if (event->timestamp) {
        GHAL_TRY(ghal_vulkan_need_compute(queue));
        GHAL_TRY(ghal_vulkan_batch_open(queue));
        const struct VolkDeviceTable *vk = &queue->device->vk;
        VkCommandBuffer commands = queue->open->recording.commands;
        vk->vkCmdResetQueryPool(commands, event->timestamp, 0, 1);
        vk->vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, event->timestamp, 0);
    }
    bool held = event->timestamp && !event->exposed && !queue->shared;
    if (!held)
        GHAL_TRY(ghal_vulkan_flush(queue));
    event->holder = held ? queue : NULL;
    *event->point = (vulkan_point){queue->timeline, queue->submitted + held};
    return GPUHAL_OK;
}

gpuhal_status ghal_vulkan_record_event(void *state, void *event) {
    vulkan_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status = record_locked(queue, event);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

/* Makes sure that the event will fire. */
static gpuhal_status let_go(const vulkan_event *event) {
    if (!event->point->semaphore)
        return GHAL_FAIL(GPUHAL_ERROR_INVALID_ARGUMENT, "the event was never recorded");
    vulkan_queue *queue = event->holder;
    if (!queue)
        return GPUHAL_OK;
    gpuhal_status status = GPUHAL_OK;
    pthread_mutex_lock(&queue->lock);
    if (event->point->value > queue->submitted)
        status = queue->open ? ghal_vulkan_flush(queue)
                             : GHAL_FAIL(GPUHAL_ERROR_BACKEND, "the event could not be submitted");
    pthread_mutex_unlock(&queue->lock);
    return status;
}

gpuhal_status ghal_vulkan_wait_for_event(void *state, void *event_state) {
    vulkan_queue *queue = state;
    const vulkan_event *event = event_state;
    if (event->point->semaphore == queue->timeline)
        return GPUHAL_OK;
    GHAL_TRY(let_go(event));
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status = ghal_vulkan_flush(queue);
    if (status == GPUHAL_OK) /* the wait holds later batches by way of this one's closing barrier */
        status = ghal_vulkan_batch_open(queue);
    if (status == GPUHAL_OK)
        status = ghal_vulkan_submit(queue, event->point, NULL);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

static gpuhal_status wait_on_host(void *state, uint64_t timeout) {
    const vulkan_event *event = state;
    GHAL_TRY(let_go(event));
    return ghal_vulkan_await(event->device, *event->point, timeout);
}

static uint64_t native(void *state) {
    vulkan_event *event = state;
    event->exposed = true;
    return event->holder && let_go(event) != GPUHAL_OK ? 0 : (uintptr_t)event->point;
}

static gpuhal_status read_timestamp(const vulkan_event *event, uint64_t *ticks) {
    return VULKAN_CALL(event->device, vkGetQueryPoolResults, event->timestamp, 0, 1, sizeof *ticks,
                       ticks, sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
}

static gpuhal_status elapsed(void *start, void *end, double *seconds) {
    const vulkan_physical *physical = &((const vulkan_event *)start)->device->physical;
    uint64_t first;
    uint64_t last;
    GHAL_TRY(read_timestamp(start, &first));
    GHAL_TRY(read_timestamp(end, &last));
    int64_t ticks = ghal_ticks_between(first, last, physical->compute.timestamp_bits);
    *seconds = (double)ticks * physical->properties.limits.timestampPeriod * 1e-9;
    return GPUHAL_OK;
}

const gpuhal_event_vtable ghal_vulkan_event_vtable = {
    .struct_size = sizeof(gpuhal_event_vtable),
    .destroy = destroy,
    .native = native,
    .wait = wait_on_host,
    .elapsed = elapsed,
};
