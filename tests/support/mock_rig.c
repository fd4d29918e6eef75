#include "support/mock_rig.h"

#include "platform/error.h"

static void increment(const gpuhal_host_call *call) {
    ++*(uint32_t *)call->bindings[0];
}

gpuhal_status rig_equip(mock_rig *rig, const char *id) {
    GHAL_TRY(gpuhal_device_open(rig->context, id, &rig->device));
    GHAL_TRY(gpuhal_queue_create(rig->device, NULL, &rig->queue));
    GHAL_TRY(gpuhal_buffer_create(
        rig->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = RIG_BUFFER_SIZE), &rig->buffer));
    GHAL_TRY(gpuhal_kernel_create(rig->device,
                                  GPUHAL_DESC(gpuhal_kernel_desc, .entry = "increment",
                                              .function = increment, .binding_count = 1),
                                  &rig->kernel));
    GHAL_TRY(gpuhal_event_create(rig->device, NULL, &rig->event));
    GHAL_TRY(gpuhal_queue_fill(rig->queue, rig->buffer, 0, 0, sizeof(uint32_t)));
    return gpuhal_queue_finish(rig->queue);
}

gpuhal_status rig_open(mock_rig *rig, const gpuhal_mock_desc *desc) {
    GHAL_TRY(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 1,
                                               .host_allocator = metered_allocator(&rig->host)),
                                   &rig->context));
    GHAL_TRY(gpuhal_mock_register(rig->context, desc, &rig->mock));
    GHAL_TRY(rig_equip(rig, "mock:0"));
    gpuhal_mock_log_clear(rig->mock);
    return GPUHAL_OK;
}

void rig_close(mock_rig *rig) {
    gpuhal_device_release(rig->device);
    gpuhal_buffer_release(rig->buffer);
    gpuhal_kernel_release(rig->kernel);
    gpuhal_event_release(rig->event);
    gpuhal_queue_release(rig->queue);
    if (rig->mock) {
        assert_int_equal(gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_LIVE_OBJECTS), 0);
        assert_int_equal(gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_DEVICE_BYTES), 0);
        assert_int_equal(gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_PINNED_BYTES), 0);
    }
    gpuhal_context_release(rig->context);
    assert_int_equal(rig->host.live_bytes, 0);
}

gpuhal_status rig_increment(const mock_rig *rig, gpuhal_queue *queue, gpuhal_access access) {
    gpuhal_binding binding = {.buffer = rig->buffer, .access = access};
    return gpuhal_queue_dispatch(queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = rig->kernel,
                                                    .global_size = {1}, .shared_size = 64,
                                                    .binding_count = 1, .bindings = &binding));
}

uint32_t rig_word(const mock_rig *rig) {
    uint32_t word = 0;
    assert_ok(gpuhal_queue_read(rig->queue, &word, rig->buffer, 0, sizeof word));
    assert_ok(gpuhal_queue_finish(rig->queue));
    return word;
}

gpuhal_context *bare_context(void) {
    gpuhal_context *context;
    assert_ok(gpuhal_context_create(
        GPUHAL_DESC(gpuhal_context_desc, .flags = GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS), &context));
    return context;
}
