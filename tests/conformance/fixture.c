/* What a fixture hands out, and takes back when the test ends. */
#include "conformance/harness.h"

#include "support/random.h"

#include <stdlib.h>

struct cleanup {
    struct cleanup *earlier;
    void (*release)(void *object);
    void *object;
};

static void *allocate_zeroed(size_t size) {
    void *memory = calloc(size ? size : 1, 1);
    if (!memory)
        abort();
    return memory;
}

void *fixture_defer(fixture *f, void (*release)(void *object), void *object) {
    struct cleanup *cleanup = allocate_zeroed(sizeof *cleanup);
    *cleanup = (struct cleanup){f->cleanups, release, object};
    f->cleanups = cleanup;
    return object;
}

#define DEFINE_RELEASE(noun)                   \
    static void release_##noun(void *handle) { \
        gpuhal_##noun##_release(handle);       \
    }

DEFINE_RELEASE(buffer)
DEFINE_RELEASE(queue)
DEFINE_RELEASE(event)
DEFINE_RELEASE(command_list)
DEFINE_RELEASE(kernel)
DEFINE_RELEASE(weight)

void fixture_clean_up(fixture *f) {
    /* After a failed assertion, any queue may still be using host memory. */
    for (struct cleanup *cleanup = f->cleanups; cleanup; cleanup = cleanup->earlier)
        if (cleanup->release == release_queue)
            gpuhal_queue_finish(cleanup->object);
    while (f->cleanups) {
        struct cleanup *cleanup = f->cleanups;
        f->cleanups = cleanup->earlier;
        cleanup->release(cleanup->object);
        free(cleanup);
    }
}

void *fixture_allocate(fixture *f, size_t size) {
    return fixture_defer(f, free, allocate_zeroed(size));
}

void *fixture_random_bytes(fixture *f, size_t size) {
    void *bytes = fixture_allocate(f, size);
    random_bytes(&f->random, bytes, size);
    return bytes;
}

gpuhal_buffer *fixture_own_buffer(fixture *f, gpuhal_buffer *buffer) {
    return fixture_defer(f, release_buffer, buffer);
}

gpuhal_kernel *fixture_own_kernel(fixture *f, gpuhal_kernel *kernel) {
    return fixture_defer(f, release_kernel, kernel);
}

gpuhal_buffer *fixture_buffer(fixture *f, uint64_t size, uint32_t flags) {
    gpuhal_buffer *buffer;
    assert_ok(gpuhal_buffer_create(
        f->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .flags = flags), &buffer));
    return fixture_own_buffer(f, buffer);
}

gpuhal_queue *fixture_queue(fixture *f) {
    gpuhal_queue *queue;
    assert_ok(gpuhal_queue_create(f->device, NULL, &queue));
    return fixture_defer(f, release_queue, queue);
}

gpuhal_event *fixture_event(fixture *f, uint32_t flags) {
    gpuhal_event *event;
    assert_ok(
        gpuhal_event_create(f->device, GPUHAL_DESC(gpuhal_event_desc, .flags = flags), &event));
    return fixture_defer(f, release_event, event);
}

gpuhal_command_list *fixture_list(fixture *f) {
    gpuhal_command_list *list;
    assert_ok(gpuhal_command_list_create(f->device, &list));
    return fixture_defer(f, release_command_list, list);
}

gpuhal_kernel *fixture_kernel(fixture *f, const gpuhal_kernel_desc *desc) {
    gpuhal_kernel *kernel;
    assert_ok(gpuhal_kernel_create(f->device, desc, &kernel));
    return fixture_own_kernel(f, kernel);
}

gpuhal_weight *fixture_weight(fixture *f, const gpuhal_weight_desc *desc) {
    gpuhal_weight *weight;
    assert_ok(gpuhal_weight_create(f->device, desc, &weight));
    return fixture_defer(f, release_weight, weight);
}

void buffer_upload(fixture *f, gpuhal_buffer *buffer, uint64_t offset, const void *data,
                   uint64_t size) {
    assert_ok(gpuhal_queue_write(f->queue, buffer, offset, data, size));
    assert_ok(gpuhal_queue_finish(f->queue));
}

void *buffer_download(fixture *f, gpuhal_buffer *buffer, uint64_t offset, uint64_t size) {
    void *data = fixture_allocate(f, size);
    assert_ok(gpuhal_queue_read(f->queue, data, buffer, offset, size));
    assert_ok(gpuhal_queue_finish(f->queue));
    return data;
}
