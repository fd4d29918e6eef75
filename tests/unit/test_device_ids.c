/* Every call that takes a device's id or a backend's name takes it in any case. */
#include "support/allocator_rig.h"

static void ids_are_taken_in_any_case(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "gpu", GPU(MIB), GPU(MIB));
    gpuhal_device *device;
    assert_ok(gpuhal_device_open(rig.context, "GPU:1", &device));
    assert_string_equal(gpuhal_device_get_info(device)->id, "gpu:1");
    gpuhal_device_release(device);
    assert_ok(gpuhal_context_probe_backend(rig.context, "Gpu"));

    gpuhal_device_list *list;
    assert_ok(gpuhal_device_list_create(rig.context, "GPU", 0, &list));
    assert_int_equal(gpuhal_device_list_count(list), 2);
    gpuhal_device_list_release(list);

    gpuhal_allocator *allocator;
    gpuhal_reservation held = {.struct_size = sizeof held};
    assert_ok(gpuhal_allocator_create(
        rig.context, GPUHAL_DESC(gpuhal_allocator_desc, .backend = "gPU"), &allocator));
    assert_ok(gpuhal_allocator_reserve(
        allocator, REQUEST(.bytes = 1000, .device = "GPU:1", .backend = "Gpu"), &held));
    assert_string_equal(held.device, "gpu:1");
    assert_int_equal(status_of(&rig, "GPU:1").reserved, 1000);
    gpuhal_allocator_release(allocator);

    assert_fails(gpuhal_device_open(rig.context, "GP:0", &device), GPUHAL_ERROR_NOT_FOUND, "'GP'");
    assert_fails(gpuhal_device_open(rig.context, "GPUS", &device), GPUHAL_ERROR_NOT_FOUND, "GPUS");
    allocator_rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ids_are_taken_in_any_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
