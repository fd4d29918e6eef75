/* Lifetimes. Commands take no references, which keeps a dispatch cheap. Instead, an object that
 * loses its last owner is retired behind an event on each busy queue, and destroyed once those
 * have fired. Objects leave in the order that they came, so those released with no work between
 * share the first one's events. */
#ifndef GHAL_OBJECT_H
#define GHAL_OBJECT_H

#include "core/device.h"

typedef struct ghal_fence {
    void *event; /* the backend's */
    gpuhal_queue *queue;
} ghal_fence;

typedef struct ghal_object {
    atomic_uint references;
    gpuhal_device *device;
    void (*destroy)(struct ghal_object *object); /* frees what it holds, not itself */
    struct ghal_object *next_retired;
    ghal_fence *fences;
    uint32_t fence_count;
} ghal_object;

/* Allocates a handle that starts with a ghal_object. NULL means out of host memory. */
void *ghal_object_create(gpuhal_device *device, size_t size, void (*destroy)(ghal_object *));
/* Frees a handle whose creation failed, without calling its `destroy`. Returns `status`. */
static inline gpuhal_status ghal_object_abandon(ghal_object *object, gpuhal_status status) {
    gpuhal_device *device = object->device;
    gpuhal_host_free(device->context, object);
    gpuhal_device_release(device);
    return status;
}

/* False for NULL, and in the child of a fork. */
static inline bool ghal_object_is_live(const ghal_object *object) {
    return object && !ghal_is_inherited(object->device->context);
}

static inline void ghal_object_retain(ghal_object *object) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

/* Leaves the calling thread's message as it was, as does ghal_reap. */
void ghal_object_release(ghal_object *object);

/* Destroys the retired objects whose work has ended, waiting up to `timeout` for each. Returns
 * whether there were any. */
bool ghal_reap(gpuhal_device *device, uint64_t timeout);

#endif
