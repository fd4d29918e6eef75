/* The fake's references, devices and buffers. */
#include "metal/fake.h"

#include "platform/numbers.h"
#include "platform/pages.h"

#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_ALIGNMENT = 256 };

fake_controls fake;
static atomic_int live_objects;

void fake_stop(const char *rule, const char *function) {
    fprintf(stderr, "The fake Metal: %s needs %s\n", function, rule);
    abort();
}

__attribute__((destructor)) static void check_for_leaks(void) {
    VALIDATE(live_objects == 0);
}

void *fake_new(size_t size, void (*destroy)(void *object)) {
    fake_object *object = calloc(1, size);
    VALIDATE(object);
    object->references = 1;
    object->destroy = destroy;
    live_objects++;
    return object;
}

void *ghal_mtl_retain(void *object) {
    if (object)
        VALIDATE(((fake_object *)object)->references++ > 0);
    return object;
}

void ghal_mtl_release(void *object) {
    fake_object *header = object;
    if (!header || --header->references)
        return;
    if (header->destroy)
        header->destroy(object);
    free(object);
    live_objects--;
}

struct mtl_device {
    fake_object object;
    bool unified;
    _Atomic uint64_t allocated;
};

uint32_t ghal_mtl_find_devices(mtl_device **devices, uint32_t room) {
    uint32_t count = fake.has_no_devices ? 0 : (uint32_t)ghal_min(room, 2);
    for (uint32_t i = 0; i < count; i++) {
        devices[i] = fake_new(sizeof(mtl_device), NULL);
        devices[i]->unified = i == 0;
    }
    return count;
}

void ghal_mtl_describe_device(mtl_device *device, mtl_device_facts *facts) {
    *facts = (mtl_device_facts){.unified_memory = device->unified,
                                .apple_family = device->unified,
                                .working_set_size = FAKE_WORKING_SET,
                                .max_buffer_size = FAKE_WORKING_SET / 4 * 3,
                                .max_shared_size = FAKE_SHARED_SIZE};
    for (int axis = 0; axis < 3; axis++)
        facts->max_workgroup_size[axis] = FAKE_MOST_THREADS;
    snprintf(facts->name, sizeof facts->name, "%s fake", device->unified ? "Apple" : "AMD");
}

uint64_t ghal_mtl_allocated_size(mtl_device *device) {
    return device->allocated;
}

static void destroy_buffer(void *object) {
    mtl_buffer *buffer = object;
    buffer->device->allocated -= buffer->size;
    ghal_mtl_release(buffer->device);
    if (!buffer->wrapped)
        free(buffer->bytes);
}

static mtl_buffer *new_buffer(mtl_device *device, void *bytes, uint64_t size, bool shared) {
    VALIDATE(size > 0);
    mtl_buffer *buffer = fake_new(sizeof *buffer, destroy_buffer);
    buffer->device = ghal_mtl_retain(device);
    buffer->bytes = bytes;
    buffer->size = size;
    buffer->shared = shared;
    device->allocated += size;
    return buffer;
}

mtl_buffer *ghal_mtl_new_buffer(mtl_device *device, uint64_t size, bool shared) {
    void *bytes = NULL;
    if (posix_memalign(&bytes, BUFFER_ALIGNMENT, size) != 0)
        return NULL;
    return new_buffer(device, bytes, size, shared);
}

mtl_buffer *ghal_mtl_wrap_memory(mtl_device *device, void *memory, uint64_t size) {
    VALIDATE((uintptr_t)memory % ghal_page_size() == 0 && size % ghal_page_size() == 0);
    if (fake.refuses_wrapping)
        return NULL;
    mtl_buffer *buffer = new_buffer(device, memory, size, true);
    buffer->wrapped = true;
    return buffer;
}

uint64_t ghal_mtl_buffer_size(mtl_buffer *buffer) {
    return buffer->size;
}

void *ghal_mtl_buffer_contents(mtl_buffer *buffer) {
    return buffer->shared ? buffer->bytes : NULL;
}
