/* The core when the device or the host lets it down. */
#include "platform/error.h"
#include "support/mock_rig.h"

#define WRITABLE GPUHAL_ACCESS_READ_WRITE

typedef struct extras {
    gpuhal_device_list *devices;
    gpuhal_buffer *staging;
    gpuhal_weight *weight;
    gpuhal_command_list *list;
} extras;

/* Touches every kind of object, and releases one while it is in use. */
static gpuhal_status use_everything(mock_rig *rig, extras *e, uint32_t *result) {
    static const uint32_t data[8] = {40};
    gpuhal_timing timing;
    GHAL_TRY(gpuhal_device_list_create(rig->context, "mock", 0, &e->devices));
    GHAL_TRY(gpuhal_weight_create(
        rig->device, GPUHAL_DESC(gpuhal_weight_desc, .rank = 1, .shape = {8}, .data = data),
        &e->weight));
    GHAL_TRY(gpuhal_buffer_create(
        rig->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 4, .flags = GPUHAL_BUFFER_STAGING),
        &e->staging));
    void *staged;
    GHAL_TRY(gpuhal_buffer_map(e->staging, &staged));
    GHAL_TRY(gpuhal_weight_read(e->weight, staged, 0, 4));
    GHAL_TRY(gpuhal_command_list_create(rig->device, &e->list));
    GHAL_TRY(rig_increment(rig, gpuhal_command_list_recorder(e->list), WRITABLE));
    GHAL_TRY(gpuhal_command_list_seal(e->list));
    GHAL_TRY(gpuhal_queue_copy(rig->queue, rig->buffer, 0, e->staging, 0, 4));
    gpuhal_buffer_release(e->staging);
    e->staging = NULL;
    GHAL_TRY(gpuhal_queue_submit(rig->queue, e->list));
    GHAL_TRY(gpuhal_queue_profile(rig->queue, e->list, &timing));
    GHAL_TRY(gpuhal_queue_read(rig->queue, result, rig->buffer, 0, 4));
    GHAL_TRY(gpuhal_queue_record(rig->queue, rig->event));
    GHAL_TRY(gpuhal_queue_wait(rig->queue, rig->event));
    return gpuhal_event_wait(rig->event, GPUHAL_FOREVER);
}

/* Either the result is right, or the failure is the one expected. Releasing keeps its message. */
static gpuhal_status try_everything(mock_rig *rig, gpuhal_status failure, const char *words) {
    extras e = {0};
    uint32_t result = 0;
    gpuhal_status status = use_everything(rig, &e, &result);
    gpuhal_command_list_release(e.list);
    gpuhal_weight_release(e.weight);
    gpuhal_buffer_release(e.staging);
    gpuhal_device_list_release(e.devices);
    if (status == GPUHAL_OK)
        assert_int_equal(result, 42);
    else
        assert_fails(status, failure, words);
    gpuhal_queue_finish(rig->queue); /* `result` is about to go */
    return status;
}

static const uint32_t mock_flags[] = {0, GPUHAL_MOCK_MANUAL, GPUHAL_MOCK_MINIMAL};

static void each_host_allocation_can_fail(void **state) {
    (void)state;
    for (int kind = 0; kind < 3; kind++) {
        size_t failures = 0;
        for (size_t call = 1, calls = 1; call <= calls; call++) {
            mock_rig rig = {.host.failing_call = call};
            gpuhal_status status = rig_open(&rig, RIG_MOCK(.flags = mock_flags[kind]));
            if (status == GPUHAL_OK)
                status =
                    try_everything(&rig, GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
            else
                assert_fails(status, GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
            failures += status != GPUHAL_OK;
            rig_close(&rig);
            calls = rig.host.calls < call ? 0 : call + 1;
        }
        assert_true(failures > 20);
    }
}

static void fail_each_call(uint32_t flags, gpuhal_status failure, uint32_t failure_flags) {
    uint64_t failures = 0;
    for (uint64_t skip = 0, injected = 1; injected; skip++) {
        mock_rig rig = {0};
        assert_ok(rig_open(&rig, RIG_MOCK(.flags = flags)));
        INJECT(rig.mock, .skip = skip, .status = failure, .flags = failure_flags,
               .message = "oops");
        failures += try_everything(&rig, failure, "oops") != GPUHAL_OK;
        injected = gpuhal_mock_measure(rig.mock, GPUHAL_MOCK_INJECTED);
        rig_close(&rig);
    }
    assert_true(failures >= 6);
}

static void each_backend_call_can_fail(void **state) {
    (void)state;
    for (int kind = 0; kind < 3; kind++) {
        for (uint32_t how = 0; how <= GPUHAL_MOCK_FAIL_AT_WAIT; how++) {
            fail_each_call(mock_flags[kind], GPUHAL_ERROR_BACKEND, how);
            fail_each_call(mock_flags[kind], GPUHAL_ERROR_DEVICE_LOST, how);
        }
    }
}

static void a_lost_device_fails_every_later_call(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_MOCK(.device_count = 2)));
    assert_ok(gpuhal_queue_record(rig.queue, rig.event));
    INJECT(rig.mock, .status = GPUHAL_ERROR_DEVICE_LOST, .message = "unplugged");
    const gpuhal_status lost = GPUHAL_ERROR_DEVICE_LOST;
    const char *words = "mock:0 is lost: unplugged";
    gpuhal_queue *queue;
    gpuhal_buffer *buffer;
    gpuhal_device *device;
    uint64_t available;
    assert_fails(rig_increment(&rig, rig.queue, WRITABLE), lost, words);
    assert_fails(gpuhal_queue_fill(rig.queue, rig.buffer, 0, 0, 4), lost, words);
    assert_fails(gpuhal_queue_finish(rig.queue), lost, words);
    assert_fails(gpuhal_event_query(rig.event), lost, words);
    assert_fails(gpuhal_queue_create(rig.device, NULL, &queue), lost, words);
    assert_fails(
        gpuhal_buffer_create(rig.device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 1), &buffer), lost,
        words);
    assert_fails(gpuhal_device_query_memory(rig.device, &available), lost, words);
    assert_fails(gpuhal_device_open(rig.context, "mock:0", &device), lost, words);

    assert_ok(gpuhal_device_open(rig.context, "mock", &device));
    assert_string_equal(gpuhal_device_get_info(device)->id, "mock:1");
    gpuhal_device_release(device);
    rig_close(&rig);
}

static void memory_held_by_queued_work_is_waited_for(void **state) {
    (void)state;
    mock_rig rig = {0};
    const gpuhal_mock_device_desc *small =
        GPUHAL_DESC(gpuhal_mock_device_desc, .memory_total = 10000, .max_allocation_size = 8000);
    assert_ok(rig_open(&rig, RIG_MOCK(.flags = GPUHAL_MOCK_MANUAL, .devices = small)));
    const gpuhal_buffer_desc *most = GPUHAL_DESC(gpuhal_buffer_desc, .size = 6000);
    gpuhal_buffer *first;
    gpuhal_buffer *second;
    assert_fails(
        gpuhal_buffer_create(rig.device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 8001), &first),
        GPUHAL_ERROR_LIMIT, "limit of 8000");
    assert_ok(gpuhal_buffer_create(rig.device, most, &first));
    assert_fails(gpuhal_buffer_create(rig.device, most, &second), GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                 "6000 bytes");
    assert_ok(gpuhal_queue_fill(rig.queue, first, 0, 7, 4));
    assert_ok(gpuhal_queue_copy(rig.queue, rig.buffer, 0, first, 0, 4));
    gpuhal_buffer_release(first);
    assert_int_equal(gpuhal_mock_measure(rig.mock, GPUHAL_MOCK_LIVE_BUFFERS), 2);
    assert_ok(gpuhal_buffer_create(rig.device, most, &second));
    assert_int_equal(rig_word(&rig), 7);
    gpuhal_buffer_release(second);
    rig_close(&rig);
}

/* Releasing a buffer waits on the busy queue, and so meets its failure first. */
static void a_failure_stays_with_its_queue(void **state) {
    (void)state;
    for (int by_event = 0; by_event < 2; by_event++) {
        mock_rig rig = {0};
        gpuhal_queue *other;
        gpuhal_buffer *spare;
        assert_ok(rig_open(&rig, NULL));
        assert_ok(gpuhal_queue_create(rig.device, NULL, &other));
        assert_ok(
            gpuhal_buffer_create(rig.device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 4), &spare));
        INJECT(rig.mock, .flags = GPUHAL_MOCK_FAIL_AT_WAIT, .message = "oops");
        assert_ok(gpuhal_queue_fill(rig.queue, rig.buffer, 0, 7, 4));
        assert_ok(gpuhal_queue_record(rig.queue, rig.event));
        gpuhal_buffer_release(spare);
        assert_ok(gpuhal_queue_finish(other));
        assert_fails(by_event ? gpuhal_event_query(rig.event) : gpuhal_queue_finish(rig.queue),
                     GPUHAL_ERROR_BACKEND, "oops");
        assert_ok(gpuhal_queue_finish(rig.queue));
        gpuhal_queue_release(other);
        rig_close(&rig);
    }
}

static void an_event_reports_the_failure_of_a_released_queue(void **state) {
    (void)state;
    mock_rig rig = {0};
    gpuhal_queue *queue;
    assert_ok(rig_open(&rig, NULL));
    assert_ok(gpuhal_queue_create(rig.device, NULL, &queue));
    INJECT(rig.mock, .flags = GPUHAL_MOCK_FAIL_AT_WAIT, .message = "oops");
    assert_ok(gpuhal_queue_fill(queue, rig.buffer, 0, 7, 4));
    assert_ok(gpuhal_queue_record(queue, rig.event));
    gpuhal_queue_release(queue);
    assert_fails(gpuhal_event_wait(rig.event, GPUHAL_FOREVER), GPUHAL_ERROR_BACKEND, "oops");
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_host_allocation_can_fail),
        cmocka_unit_test(each_backend_call_can_fail),
        cmocka_unit_test(a_lost_device_fails_every_later_call),
        cmocka_unit_test(memory_held_by_queued_work_is_waited_for),
        cmocka_unit_test(a_failure_stays_with_its_queue),
        cmocka_unit_test(an_event_reports_the_failure_of_a_released_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
