#include "support/allocator_rig.h"

allocator_rig allocator_rig_open(const char *ledger) {
    allocator_rig rig = {0};
    assert_ok(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 1,
                                                .flags = GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS,
                                                .ledger_directory = ledger),
                                    &rig.context));
    assert_ok(gpuhal_allocator_create(rig.context, NULL, &rig.allocator));
    return rig;
}

allocator_rig allocator_rig_open_gpu(const char *ledger, uint64_t bytes) {
    allocator_rig rig = allocator_rig_open(ledger);
    ADD_BACKEND(&rig, "gpu", GPU(bytes));
    return rig;
}

void allocator_rig_close(allocator_rig *rig) {
    gpuhal_allocator_release(rig->allocator);
    if (rig->mock)
        assert_int_equal(gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_LIVE_OBJECTS), 0);
    gpuhal_context_release(rig->context);
}

uint64_t reserve_on(const allocator_rig *rig, const char *device,
                    const gpuhal_reservation_desc *desc) {
    gpuhal_reservation held = {.struct_size = sizeof held};
    assert_ok(gpuhal_allocator_reserve(rig->allocator, desc, &held));
    assert_string_equal(held.device, device);
    assert_int_equal(held.bytes, desc->bytes);
    assert_in_range(held.id, 1, UINT64_C(1) << 53);
    return held.id;
}

gpuhal_status try_reserve(const allocator_rig *rig, const gpuhal_reservation_desc *desc) {
    gpuhal_reservation held = {.struct_size = sizeof held, .id = 1};
    gpuhal_status status = gpuhal_allocator_reserve(rig->allocator, desc, &held);
    assert_int_equal(held.id != 0, status == GPUHAL_OK);
    return status;
}

gpuhal_memory_stats status_of(const allocator_rig *rig, const char *device) {
    gpuhal_memory_stats status = {.struct_size = sizeof status};
    assert_ok(gpuhal_allocator_query_memory(rig->allocator, device, &status));
    return status;
}

uint64_t available_on(const allocator_rig *rig, const char *device) {
    return status_of(rig, device).available;
}

static void count_holder(void *count, const gpuhal_holder *holder) {
    *(size_t *)count += holder->bytes > 0;
}

size_t count_holders(const allocator_rig *rig, const char *device) {
    size_t count = 0;
    assert_ok(gpuhal_allocator_visit_holders(rig->allocator, device, count_holder, &count));
    return count;
}

gpuhal_buffer *allocate_on(const allocator_rig *rig, const char *device, uint64_t size) {
    gpuhal_device *opened;
    gpuhal_buffer *buffer;
    assert_ok(gpuhal_device_open(rig->context, device, &opened));
    assert_ok(gpuhal_buffer_create(opened, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), &buffer));
    gpuhal_device_release(opened);
    return buffer;
}
