#include "core/object.h"

#include "core/handles.h"

void *ghal_object_create(gpuhal_device *device, size_t size, void (*destroy)(ghal_object *)) {
    ghal_object *object = gpuhal_host_allocate(device->context, size);
    if (!object)
        return NULL;
    atomic_init(&object->references, 1);
    object->device = device;
    object->destroy = destroy;
    gpuhal_device_retain(device);
    return object;
}

static void destroy_object(ghal_object *object) {
    GHAL_DEFAULT_FLOAT_MODE();
    gpuhal_device *device = object->device;
    for (uint32_t i = 0; i < object->fence_count; i++) {
        device->backend->event.destroy(object->fences[i].event);
        ghal_queue_unreference(object->fences[i].queue);
    }
    gpuhal_host_free(device->context, object->fences);
    object->destroy(object);
    gpuhal_host_free(device->context, object);
    gpuhal_device_release(device);
}

static bool add_fence(ghal_object *object, gpuhal_queue *queue, uint32_t queue_count) {
    GHAL_DEFAULT_FLOAT_MODE();
    gpuhal_device *device = object->device;
    const ghal_backend *backend = device->backend;
    if (!object->fences)
        object->fences = gpuhal_host_allocate(device->context, queue_count * sizeof(ghal_fence));
    void *event = NULL;
    const gpuhal_event_desc desc = {.struct_size = sizeof desc};
    if (!object->fences || device->lost ||
        ghal_device_note(device, backend->device.create_event(device->impl, &desc, &event)))
        return false;
    pthread_mutex_lock(&queue->lock);
    uint64_t submitted = queue->submitted;
    gpuhal_status status = ghal_device_note(device, backend->queue.record(queue->impl, event));
    pthread_mutex_unlock(&queue->lock);
    if (status != GPUHAL_OK) {
        backend->event.destroy(event);
        return false;
    }
    object->fences[object->fence_count++] = (ghal_fence){event, ghal_queue_reference(queue)};
    queue->fenced = submitted;
    return true;
}

/* Returns false if nothing can be using the object. A queue that cannot take a fence is drained. */
static bool retire(ghal_object *object) {
    gpuhal_device *device = object->device;
    pthread_mutex_lock(&device->lock);
    uint32_t queue_count = 0;
    for (gpuhal_queue *queue = device->queues; queue; queue = queue->next)
        queue_count++;
    bool shares_a_fence = false;
    for (gpuhal_queue *queue = device->queues; queue; queue = queue->next) {
        if (!ghal_queue_is_busy(queue))
            continue;
        /* That fence has fired, or is an older object's, which this one will not overtake. */
        if (!queue->shared && queue->fenced == queue->submitted)
            shares_a_fence = true;
        else if (!add_fence(object, queue, queue_count))
            ghal_queue_defer_failure(queue, ghal_queue_drain(queue));
    }
    bool retired = object->fence_count > 0 || (shares_a_fence && device->retired);
    if (retired && device->retired)
        device->last_retired->next_retired = object;
    else if (retired)
        device->retired = object;
    if (retired)
        device->last_retired = object;
    pthread_mutex_unlock(&device->lock);
    return retired;
}

void ghal_object_release(ghal_object *object) {
    if (!ghal_object_is_live(object) || atomic_fetch_sub(&object->references, 1) > 1)
        return;
    ghal_failure message;
    ghal_failure_keep(&message, GPUHAL_OK);
    gpuhal_device *device = object->device;
    gpuhal_device_retain(device);
    if (retire(object))
        ghal_reap(device, 0);
    else
        destroy_object(object);
    gpuhal_device_release(device);
    ghal_failure_raise(&message);
}

static bool work_has_ended(ghal_object *object, uint64_t timeout) {
    GHAL_DEFAULT_FLOAT_MODE();
    gpuhal_device *device = object->device;
    for (uint32_t i = 0; i < object->fence_count; i++) {
        gpuhal_status status = device->backend->event.wait(object->fences[i].event, timeout);
        if (status == GPUHAL_NOT_READY)
            return false;
        if (status != GPUHAL_OK) {
            /* A failed wait says nothing of the work, so make sure of it. */
            ghal_queue_defer_failure(object->fences[i].queue, status);
            for (gpuhal_queue *queue = device->queues; queue; queue = queue->next)
                ghal_queue_defer_failure(queue, ghal_queue_drain(queue));
            break;
        }
    }
    return true;
}

/* Work that holds one object holds every later one, so the first that must wait ends the search. */
static ghal_object *take_ended(gpuhal_device *device, uint64_t timeout) {
    pthread_mutex_lock(&device->lock);
    ghal_object *ended = device->retired;
    ghal_object **link = &ended;
    while (*link && work_has_ended(*link, timeout))
        link = &(*link)->next_retired;
    device->retired = *link;
    *link = NULL;
    pthread_mutex_unlock(&device->lock);
    return ended;
}

bool ghal_reap(gpuhal_device *device, uint64_t timeout) {
    if (!device->retired)
        return false;
    ghal_failure message;
    ghal_failure_keep(&message, GPUHAL_OK);
    ghal_object *ended = take_ended(device, timeout);
    bool any = ended != NULL;
    for (ghal_object *next; ended; ended = next) {
        next = ended->next_retired;
        destroy_object(ended);
    }
    ghal_failure_raise(&message);
    return any;
}
