/* What a device says of itself. */
#include "conformance/harness.h"

static void device_states_usable_limits(fixture *f) {
    const gpuhal_device_info *info = f->info;
    assert_true(info->usable && info->name[0]);
    assert_in_range(info->binding_alignment, 1, 256);
    assert_int_equal(info->binding_alignment & (info->binding_alignment - 1), 0);
    assert_in_range(info->max_bindings, 8, GPUHAL_MAX_BINDINGS);
    assert_true(info->max_workgroup_threads >= 256 && info->max_workgroup_count[2] >= 65535);
    uint64_t available;
    assert_ok(gpuhal_device_query_memory(f->device, &available));
    if (available != GPUHAL_UNKNOWN)
        assert_in_range(available, 1, info->memory_total);
}

SUITE(device, TEST(device_states_usable_limits))
