/* The CPU backend's use of the allocator hook. */
#include "core/handles.h"
#include "platform/error.h"
#include "support/mock_rig.h"

static gpuhal_status open_with_list(mock_rig *rig, const char *id, gpuhal_command_list **list) {
    GHAL_TRY(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 2,
                                               .host_allocator = metered_allocator(&rig->host)),
                                   &rig->context));
    GHAL_TRY(gpuhal_mock_register(rig->context, RIG_MOCK(.flags = GPUHAL_MOCK_MINIMAL), NULL));
    GHAL_TRY(rig_equip(rig, id));
    GHAL_TRY(gpuhal_command_list_create(rig->device, list));
    GHAL_TRY(rig_increment(rig, gpuhal_command_list_recorder(*list), GPUHAL_ACCESS_READ_WRITE));
    GHAL_TRY(gpuhal_command_list_seal(*list));
    return rig_increment(rig, rig->queue, GPUHAL_ACCESS_READ_WRITE);
}

static void dispatch_and_submit_allocate_nothing(void **state) {
    (void)state;
    static const char *const ids[] = {"cpu:0", "mock:0"};
    for (int i = 0; i < 2; i++) {
        mock_rig rig = {0};
        gpuhal_command_list *list = NULL;
        assert_ok(open_with_list(&rig, ids[i], &list));
        size_t before = rig.host.calls;
        for (int round = 1; round <= 2000; round++) {
            assert_ok(rig_increment(&rig, rig.queue, GPUHAL_ACCESS_READ_WRITE));
            assert_ok(gpuhal_queue_submit(rig.queue, list));
            assert_ok(gpuhal_queue_record(rig.queue, rig.event));
            if (round % 100 == 0)
                assert_ok(gpuhal_event_wait(rig.event, GPUHAL_FOREVER));
        }
        assert_int_equal(rig_word(&rig), 4001);
        assert_int_equal(rig.host.calls, before);
        gpuhal_command_list_release(list);
        rig_close(&rig);
    }
}

static void each_allocation_for_the_cpu_can_fail(void **state) {
    (void)state;
    size_t call = 0;
    for (gpuhal_status status = GPUHAL_NOT_READY; status != GPUHAL_OK;) {
        mock_rig rig = {.host.failing_call = ++call};
        gpuhal_command_list *list = NULL;
        status = open_with_list(&rig, "cpu:0", &list);
        if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY)
            assert_fails(status, status, "a buffer of 1024 bytes");
        else if (status != GPUHAL_OK)
            assert_fails(status, GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
        gpuhal_command_list_release(list);
        rig_close(&rig);
    }
    assert_true(call > 20);
}

static void do_nothing(const gpuhal_host_call *call) {
    (void)call;
}

/* On Vulkan each type, fusion and shape of tile is a kernel, so a long-lived process makes many. */
static void a_device_keeps_any_number_of_its_own_kernels(void **state) {
    (void)state;
    enum { COUNT = 3 * GHAL_KERNEL_BUCKETS };
    mock_rig rig = {0};
    gpuhal_command_list *list = NULL;
    assert_ok(open_with_list(&rig, "cpu:0", &list));
    const gpuhal_kernel_desc desc = {sizeof desc, .language = GPUHAL_LANGUAGE_HOST,
                                     .function = do_nothing};
    gpuhal_kernel *made[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        assert_ok(
            ghal_builtin_kernel_create(rig.device, (ghal_kernel_key){&desc, i}, &desc, &made[i]));
    for (uint32_t i = 0; i < COUNT; i++)
        assert_ptr_equal(ghal_builtin_kernel_find(rig.device, (ghal_kernel_key){&desc, i}),
                         made[i]);
    assert_null(ghal_builtin_kernel_find(rig.device, (ghal_kernel_key){&desc, COUNT}));
    gpuhal_command_list_release(list);
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dispatch_and_submit_allocate_nothing),
        cmocka_unit_test(each_allocation_for_the_cpu_can_fail),
        cmocka_unit_test(a_device_keeps_any_number_of_its_own_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
