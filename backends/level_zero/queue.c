/* A queue is an immediate command list. Those run commands in any order, so a barrier follows
 * each. */
#include "backends/level_zero/objects.h"

#include "platform/error.h"
#include "platform/ranges.h"

typedef struct zero_queue {
    zero_device *device;
    ze_command_list_handle_t list;
    pthread_mutex_t lock; /* `finish` appends too, and from any thread */
    zero_signal *reserve; /* lets `finish` work when no other signal can be made */
    bool owned;
    atomic_bool shared; /* the caller may have appended commands with no barrier after them */
} zero_queue;

static void destroy(void *state) {
    zero_queue *queue = state;
    zero_drop(queue->reserve);
    if (queue->owned)
        queue->device->driver->zeCommandListDestroy(queue->list);
    pthread_mutex_destroy(&queue->lock);
    gpuhal_host_free(queue->device->context, queue);
}

static gpuhal_status prepare(zero_queue *queue, const gpuhal_queue_desc *desc) {
    zero_device *device = queue->device;
    GHAL_TRY(ghal_zero_take_signal(device, &queue->reserve));
    if (desc->flags & GPUHAL_QUEUE_BORROW) {
        GHAL_REQUIRE(desc->native, "Level Zero has no default queue to borrow");
        queue->list = (ze_command_list_handle_t)(uintptr_t)desc->native;
        queue->shared = true;
        return GPUHAL_OK;
    }
    ze_command_queue_desc_t engine = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                      .ordinal = device->adapter->queue_group,
                                      .index = device->queues_made++ % device->adapter->queue_count,
                                      .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    GHAL_TRY(ZERO_CALL(device->driver, zeCommandListCreateImmediate, device->handle,
                       device->adapter->handle, &engine, &queue->list));
    queue->owned = true;
    return GPUHAL_OK;
}

gpuhal_status ghal_zero_create_queue(void *device, const gpuhal_queue_desc *desc, void **queue) {
    zero_device *owner = device;
    zero_queue *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = owner;
    pthread_mutex_init(&made->lock, NULL);
    gpuhal_status status = prepare(made, desc);
    if (status == GPUHAL_OK)
        *queue = made;
    else
        destroy(made);
    return status;
}

static uint64_t native(void *state) {
    zero_queue *queue = state;
    queue->shared = true;
    return (uintptr_t)queue->list;
}

static gpuhal_status append_barrier(const zero_queue *queue, zero_signal *signal) {
    GHAL_TRY(ZERO_CALL(queue->device->driver, zeCommandListAppendBarrier, queue->list,
                       signal ? signal->handle : NULL, 0, NULL));
    if (signal)
        signal->queued = true;
    return GPUHAL_OK;
}

static gpuhal_status append_command(const zero_queue *queue, const gpuhal_command *command) {
    if (command->kind == GPUHAL_COMMAND_DISPATCH)
        return ghal_zero_launch(queue->list, command);
    const zero_driver *driver = queue->device->driver;
    const gpuhal_range *ranges = command->ranges;
    ghal_transfer_ends ends = ghal_ends_of(command, zero_address(ranges),
                                           zero_address(&ranges[command->range_count - 1]));
    size_t size = (size_t)ranges->size;
    if (command->kind == GPUHAL_COMMAND_FILL)
        return ZERO_CALL(driver, zeCommandListAppendMemoryFill, queue->list, ends.target,
                         &command->pattern, sizeof command->pattern, size, NULL, 0, NULL);
    return ZERO_CALL(driver, zeCommandListAppendMemoryCopy, queue->list, ends.target, ends.source,
                     size, NULL, 0, NULL);
}

static gpuhal_status run(void *state, const gpuhal_command *command) {
    zero_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status = queue->shared ? append_barrier(queue, NULL) : GPUHAL_OK;
    if (status == GPUHAL_OK)
        status = append_command(queue, command);
    if (status == GPUHAL_OK)
        status = append_barrier(queue, NULL);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

static gpuhal_status append_timestamp(const zero_queue *queue, zero_signal *signal) {
    GHAL_TRY(append_barrier(queue, NULL));
    GHAL_TRY(ZERO_CALL(queue->device->driver, zeCommandListAppendWriteGlobalTimestamp, queue->list,
                       signal->timestamp, signal->handle, 0, NULL));
    signal->queued = true;
    return append_barrier(queue, NULL);
}

static gpuhal_status record(void *state, void *recorded) {
    zero_queue *queue = state;
    zero_event *event = recorded;
    zero_signal *signal;
    GHAL_TRY(ghal_zero_take_signal(queue->device, &signal));
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status =
        event->timing ? append_timestamp(queue, signal) : append_barrier(queue, signal);
    pthread_mutex_unlock(&queue->lock);
    zero_drop(status == GPUHAL_OK ? event->signal : signal);
    GHAL_TRY(status);
    event->signal = signal;
    event->handle = signal->handle;
    return GPUHAL_OK;
}

/* The wait has a signal of its own, whose firing shows that the awaited one can be reused. */
static gpuhal_status wait(void *state, void *awaited) {
    zero_queue *queue = state;
    zero_event *event = awaited;
    zero_signal *passed;
    GHAL_TRY(ghal_zero_take_signal(queue->device, &passed));
    passed->awaited = zero_hold(event->signal);
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status = ZERO_CALL(queue->device->driver, zeCommandListAppendBarrier, queue->list,
                                     passed->handle, 1, &event->handle);
    pthread_mutex_unlock(&queue->lock);
    passed->queued = status == GPUHAL_OK;
    zero_drop(passed);
    return status;
}

static gpuhal_status synchronise(const zero_queue *queue, const zero_signal *signal) {
    return ZERO_CALL(queue->device->driver, zeEventHostSynchronize, signal->handle, UINT64_MAX);
}

/* It holds up the queue's other users, since they cannot share the signal. */
static gpuhal_status finish_with_reserve(zero_queue *queue) {
    GHAL_TRY(append_barrier(queue, queue->reserve));
    GHAL_TRY(synchronise(queue, queue->reserve));
    GHAL_TRY(ZERO_CALL(queue->device->driver, zeEventHostReset, queue->reserve->handle));
    queue->reserve->queued = false;
    return GPUHAL_OK;
}

static gpuhal_status finish(void *state) {
    zero_queue *queue = state;
    zero_signal *signal = NULL;
    ghal_zero_take_signal(queue->device, &signal);
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status = signal ? append_barrier(queue, signal) : finish_with_reserve(queue);
    pthread_mutex_unlock(&queue->lock);
    if (signal && status == GPUHAL_OK)
        status = synchronise(queue, signal);
    zero_drop(signal);
    return status;
}

const gpuhal_queue_vtable ghal_zero_queue_vtable = {.struct_size = sizeof(gpuhal_queue_vtable),
                                                    .destroy = destroy,
                                                    .native = native,
                                                    .run = run,
                                                    .record = record,
                                                    .wait = wait,
                                                    .finish = finish};
