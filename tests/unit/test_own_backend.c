/* Registering an application's own backend. */
#include "support/mock_rig.h"

#include <gpuhal/backend.h>

#include <stdio.h>

/* An application's backend with the required slots alone. Its every object is this tally. */
typedef struct tally {
    int live;
    int released;
    uint32_t pattern;
} tally;

static gpuhal_status make(void *owner, void **object) {
    ((tally *)owner)->live++;
    *object = owner;
    return GPUHAL_OK;
}

static void unmake(void *object) {
    ((tally *)object)->live--;
}

static gpuhal_status start(void *user, gpuhal_context *context, void **backend, uint32_t *count) {
    (void)context;
    *count = 1;
    return make(user, backend);
}

static gpuhal_status describe(void *backend, uint32_t index, gpuhal_device_info *info) {
    (void)backend;
    snprintf(info->name, sizeof info->name, "Abacus %u", index);
    return GPUHAL_OK;
}

static gpuhal_status open_device(void *backend, uint32_t index, void **device) {
    (void)index;
    return make(backend, device);
}

static gpuhal_status create_buffer(void *device, const gpuhal_buffer_desc *desc, void **buffer,
                                   void **mapped) {
    (void)desc;
    (void)mapped;
    return make(device, buffer);
}

#define DEFINE_CREATE(noun)                                                            \
    static gpuhal_status create_##noun(void *device, const gpuhal_##noun##_desc *desc, \
                                       void **made) {                                  \
        (void)desc;                                                                    \
        return make(device, made);                                                     \
    }

DEFINE_CREATE(kernel)
DEFINE_CREATE(queue)
DEFINE_CREATE(event)

static gpuhal_status run(void *queue, const gpuhal_command *command) {
    ((tally *)queue)->pattern = command->pattern;
    return GPUHAL_OK;
}

static gpuhal_status order(void *queue, void *event) {
    assert_ptr_equal(queue, event);
    return GPUHAL_OK;
}

static gpuhal_status finish(void *queue) {
    return order(queue, queue);
}

static gpuhal_status wait_for(void *event, uint64_t timeout) {
    (void)timeout;
    return finish(event);
}

static void release_user(void *user) {
    ((tally *)user)->released++;
}

static gpuhal_status register_own(gpuhal_context *context, const char *name, tally *t,
                                  size_t queue_table_size) {
    return gpuhal_backend_register(
        context,
        GPUHAL_DESC(
            gpuhal_backend_desc, .name = name, .user = t, .start = start, .stop = unmake,
            .describe = describe, .open = open_device, .release = release_user,
            .device = GPUHAL_DESC(gpuhal_device_vtable, .close = unmake,
                                  .create_buffer = create_buffer, .create_kernel = create_kernel,
                                  .create_queue = create_queue, .create_event = create_event),
            .buffer = GPUHAL_DESC(gpuhal_buffer_vtable, .destroy = unmake),
            .kernel = GPUHAL_DESC(gpuhal_kernel_vtable, .destroy = unmake),
            .queue =
                &(gpuhal_queue_vtable){queue_table_size, unmake, NULL, run, order, order, finish},
            .event = GPUHAL_DESC(gpuhal_event_vtable, .destroy = unmake, .wait = wait_for)));
}

static void an_application_adds_its_own_backend(void **state) {
    (void)state;
    tally t = {0};
    mock_rig rig = {.context = bare_context()};
    size_t required = offsetof(gpuhal_queue_vtable, run_list);
    assert_invalid(register_own(rig.context, "Abacus", &t, required), "a-z");
    assert_invalid(register_own(rig.context, "abacus", &t, offsetof(gpuhal_queue_vtable, finish)),
                   "queue.finish");
    assert_ok(register_own(rig.context, "abacus", &t, required));
    assert_invalid(register_own(rig.context, "abacus", &t, required), "already registered");

    assert_ok(rig_equip(&rig, NULL));
    assert_string_equal(gpuhal_device_get_info(rig.device)->name, "Abacus 0");
    assert_int_equal(gpuhal_device_get_info(rig.device)->memory_total, GPUHAL_UNKNOWN);
    assert_ok(gpuhal_queue_fill(rig.queue, rig.buffer, 0, 77, 4));
    assert_int_equal(t.pattern, 77);
    assert_int_equal(t.live, 6);
    rig_close(&rig);
    assert_int_equal(t.live, 0);
    assert_int_equal(t.released, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_application_adds_its_own_backend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
