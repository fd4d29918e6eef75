/* What the core refuses to bind or mix. */
#include "support/mock_rig.h"

#include <string.h>

#define WRITABLE GPUHAL_ACCESS_READ_WRITE

static void handles_stay_on_their_own_device(void **state) {
    (void)state;
    mock_rig rig = {0};
    mock_rig other = {0};
    gpuhal_command_list *list;
    gpuhal_weight *weight;
    assert_ok(rig_open(&rig, NULL));
    assert_ok(rig_open(&other, NULL));
    assert_ok(gpuhal_command_list_create(other.device, &list));
    assert_ok(gpuhal_command_list_seal(list));
    const char *words = "another device";
    assert_invalid(gpuhal_queue_copy(rig.queue, rig.buffer, 0, other.buffer, 0, 4), words);
    assert_invalid(rig_increment(&other, rig.queue, WRITABLE), words);
    assert_invalid(gpuhal_queue_record(rig.queue, other.event), words);
    assert_invalid(gpuhal_queue_submit(rig.queue, list), words);
    assert_invalid(gpuhal_weight_create(rig.device,
                                        GPUHAL_DESC(gpuhal_weight_desc, .rank = 1, .shape = {1},
                                                    .buffer = other.buffer),
                                        &weight),
                   words);
    gpuhal_command_list_release(list);
    rig_close(&other);
    assert_int_equal(rig_word(&rig), 0);
    rig_close(&rig);
}

static void copy_word(const gpuhal_host_call *call) {
    memcpy(call->bindings[0], call->bindings[1], 4);
}

static void mixed_access_needs_the_feature(void **state) {
    (void)state;
    for (int allowed = 0; allowed < 2; allowed++) {
        mock_rig rig = {0};
        gpuhal_kernel *kernel;
        assert_ok(
            rig_open(&rig, RIG_DEVICE(.features = allowed ? GPUHAL_FEATURE_MIXED_ACCESS : 0)));
        assert_ok(gpuhal_kernel_create(
            rig.device, GPUHAL_DESC(gpuhal_kernel_desc, .function = copy_word, .binding_count = 2),
            &kernel));
        gpuhal_binding bindings[] = {{rig.buffer, 256, 4, GPUHAL_ACCESS_WRITE},
                                     {rig.buffer, 0, 0, GPUHAL_ACCESS_READ}};
        gpuhal_status status = gpuhal_queue_dispatch(
            rig.queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel, .global_size = {1},
                                   .binding_count = 2, .bindings = bindings));
        if (allowed)
            assert_ok(status);
        else
            assert_invalid(status, "both read-only and writable");
        assert_ok(gpuhal_queue_finish(rig.queue));
        gpuhal_kernel_release(kernel);
        rig_close(&rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handles_stay_on_their_own_device),
        cmocka_unit_test(mixed_access_needs_the_feature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
