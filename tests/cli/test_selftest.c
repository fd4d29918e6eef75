/* That gpuhal selftest's checks pass on a sound device, and fail on a faulty one. */
#include "support/mock_rig.h"

#include "backends/mock/state.h"
#include "core/device.h"
#include "selftest/run.h"

#include <stdio.h>
#include <string.h>

#define COUNT_TYPE(...) 1 + /* NOLINT(bugprone-macro-parentheses) */
enum { OP_CHECKS = GPUHAL_WEIGHT_TYPES(COUNT_TYPE) 7, ALL_CHECKS = OP_CHECKS + 3 };

typedef struct tally {
    int counts[3];
    char first_failure[256];
} tally;

static void count(void *user, const selftest_result *result) {
    tally *found = user;
    if (result->outcome == SELFTEST_FAILED && !found->counts[SELFTEST_FAILED])
        snprintf(found->first_failure, sizeof found->first_failure, "%s: %s", result->name,
                 result->message);
    found->counts[result->outcome]++;
}

static gpuhal_command_kind dropped;

static gpuhal_status run_but_drop(void *queue, const gpuhal_command *command) {
    return command->kind == dropped ? GPUHAL_OK : ghal_mock_queue_vtable.run(queue, command);
}

static int open_mock(void **state) {
    static mock_rig mock;
    mock = (mock_rig){0};
    *state = &mock;
    return (int)rig_open(&mock, RIG_MOCK(.flags = GPUHAL_MOCK_MANUAL | GPUHAL_MOCK_MINIMAL));
}

static int close_mock(void **state) {
    rig_close(*state);
    return 0;
}

static tally run(mock_rig *mock) {
    tally found = {0};
    selftest_run(mock->device, count, &found);
    return found;
}

static tally run_dropping(mock_rig *mock, gpuhal_command_kind kind) {
    dropped = kind;
    mock->device->backend->queue.run = run_but_drop;
    return run(mock);
}

static void a_sound_device_passes(void **state) {
    tally found = run(*state);
    assert_string_equal(found.first_failure, "");
    assert_int_equal(found.counts[SELFTEST_PASSED], ALL_CHECKS);
}

static void kernels_that_do_nothing_fail_every_op(void **state) {
    assert_int_equal(run_dropping(*state, GPUHAL_COMMAND_DISPATCH).counts[SELFTEST_FAILED],
                     OP_CHECKS);
}

static void lost_copies_fail_the_checks_that_copy(void **state) {
    tally found = run_dropping(*state, GPUHAL_COMMAND_COPY);
    assert_int_equal(found.counts[SELFTEST_FAILED], 3);
    assert_non_null(strstr(found.first_failure, "transfers: the buffer: the error is"));
}

static void lost_writes_fail_every_check(void **state) {
    assert_int_equal(run_dropping(*state, GPUHAL_COMMAND_WRITE).counts[SELFTEST_FAILED],
                     ALL_CHECKS);
}

static void a_failed_call_is_reported_and_the_rest_go_on(void **state) {
    mock_rig *mock = *state;
    INJECT(mock->mock, .call = GPUHAL_MOCK_CREATE_EVENT, .message = "no events today");
    tally found = run(mock);
    assert_int_equal(found.counts[SELFTEST_PASSED], ALL_CHECKS - 1);
    assert_non_null(strstr(found.first_failure, "no events today"));
}

static void a_device_with_no_ops_skips_them(void **state) {
    mock_rig *mock = *state;
    ((gpuhal_device_info *)gpuhal_device_get_info(mock->device))->dialect = GPUHAL_DIALECT_NONE;
    assert_int_equal(run(mock).counts[SELFTEST_SKIPPED], OP_CHECKS);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_mock, close_mock)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_sound_device_passes),
        TEST(kernels_that_do_nothing_fail_every_op),
        TEST(lost_copies_fail_the_checks_that_copy),
        TEST(lost_writes_fail_every_check),
        TEST(a_failed_call_is_reported_and_the_rest_go_on),
        TEST(a_device_with_no_ops_skips_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
