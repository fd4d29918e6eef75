/* Buffers across mocks: shared memory, failures, and bad arguments. */
#include "platform/error.h"
#include "support/mock_rig.h"
#include "support/threads.h"

enum { SIDES = 3, SIZE = 1024 };

/* Each mock has a context of its own. */
typedef struct trio {
    mock_rig rigs[SIDES];
    gpuhal_device *devices[SIDES];
    gpuhal_buffer *mirror[SIDES];
} trio;

static void open_trio(trio *t, uint32_t features) {
    *t = (trio){0};
    for (int i = 0; i < SIDES; i++) {
        assert_ok(rig_open(&t->rigs[i], RIG_MOCK(.flags = GPUHAL_MOCK_MANUAL,
                                                 .devices = GPUHAL_DESC(gpuhal_mock_device_desc,
                                                                        .features = features))));
        t->devices[i] = t->rigs[i].device;
    }
}

#define MIRROR(t, ...) \
    gpuhal_mirror_create(GPUHAL_DESC(gpuhal_mirror_desc, __VA_ARGS__), (t)->mirror)

static gpuhal_status make_mirror(trio *t) {
    return MIRROR(t, .size = SIZE, .device_count = SIDES, .devices = t->devices);
}

static void close_trio(trio *t) {
    for (int i = 0; i < SIDES; i++) {
        t->rigs[i].host.failing_call = 0;
        gpuhal_mock_inject(t->rigs[i].mock, NULL);
        gpuhal_buffer_release(t->mirror[i]);
    }
    for (int i = 0; i < SIDES; i++)
        gpuhal_queue_finish(t->rigs[i].queue);
    for (int i = SIDES - 1; i >= 0; i--)
        rig_close(&t->rigs[i]);
}

static gpuhal_status increment(const trio *t, int side, gpuhal_queue *queue) {
    mock_rig rig = t->rigs[side];
    rig.buffer = t->mirror[side];
    return rig_increment(&rig, queue, GPUHAL_ACCESS_READ_WRITE);
}

static gpuhal_status read_word(const trio *t, int side, uint32_t *word) {
    GHAL_TRY(gpuhal_queue_read(t->rigs[side].queue, word, t->mirror[side], 0, sizeof *word));
    return gpuhal_queue_finish(t->rigs[side].queue);
}

static gpuhal_status count_round(trio *t, uint32_t *word) {
    GHAL_TRY(make_mirror(t));
    GHAL_TRY(gpuhal_queue_fill(t->rigs[0].queue, t->mirror[0], 0, 10, SIZE));
    for (int i = 1; i <= 2 * SIDES; i++)
        GHAL_TRY(increment(t, i % SIDES, t->rigs[i % SIDES].queue));
    return read_word(t, 1, word);
}

static void importing_devices_share_memory(void **state) {
    (void)state;
    trio t;
    open_trio(&t, GPUHAL_FEATURE_HOST_IMPORT);
    uint32_t word = 0;
    assert_ok(count_round(&t, &word));
    assert_int_equal(word, 16);
    for (int i = 0; i < SIDES; i++) {
        assert_true(gpuhal_mirror_is_shared(t.mirror[i]));
        assert_int_equal(gpuhal_buffer_size(t.mirror[i]), SIZE);
        assert_int_equal(gpuhal_buffer_native(t.mirror[i]), gpuhal_buffer_native(t.mirror[0]));
        assert_int_equal(gpuhal_mock_call_count(t.rigs[i].mock, GPUHAL_MOCK_WRITE), 0);
    }

    /* A write waits for another device's read. */
    assert_ok(gpuhal_queue_read(t.rigs[2].queue, &word, t.mirror[2], 0, sizeof word));
    assert_ok(gpuhal_queue_fill(t.rigs[0].queue, t.mirror[0], 0, 0, SIZE));
    assert_ok(gpuhal_queue_finish(t.rigs[0].queue));
    assert_ok(gpuhal_queue_finish(t.rigs[2].queue));
    assert_int_equal(word, 16);
    close_trio(&t);
}

static void a_refused_import_falls_back_to_copies(void **state) {
    (void)state;
    trio t;
    open_trio(&t, GPUHAL_FEATURE_HOST_IMPORT);
    INJECT(t.rigs[1].mock, .call = GPUHAL_MOCK_CREATE_BUFFER);
    uint32_t word = 0;
    assert_ok(count_round(&t, &word));
    assert_int_equal(word, 16);
    assert_false(gpuhal_mirror_is_shared(t.mirror[0]));
    assert_int_equal(gpuhal_mirror_bytes_copied(t.mirror[0]), 2 * SIZE);
    close_trio(&t);
}

static void contents_outlive_the_buffer_and_queue_that_wrote_them(void **state) {
    (void)state;
    trio t;
    open_trio(&t, 0);
    assert_ok(make_mirror(&t));
    gpuhal_queue *queue;
    assert_ok(gpuhal_queue_create(t.devices[0], NULL, &queue));
    assert_ok(gpuhal_queue_fill(queue, t.mirror[0], 0, 7, SIZE));
    gpuhal_buffer_release(t.mirror[0]);
    t.mirror[0] = NULL;
    gpuhal_queue_release(queue);
    uint32_t word = 0;
    assert_ok(read_word(&t, 2, &word));
    assert_int_equal(word, 7);
    close_trio(&t);
}

static void lists_are_tracked_when_run_and_not_when_recorded(void **state) {
    (void)state;
    trio t;
    open_trio(&t, 0);
    assert_ok(make_mirror(&t));
    assert_ok(gpuhal_queue_fill(t.rigs[0].queue, t.mirror[0], 0, 7, SIZE));
    gpuhal_command_list *list;
    assert_ok(gpuhal_command_list_create(t.devices[1], &list));
    assert_ok(increment(&t, 1, gpuhal_command_list_recorder(list)));
    assert_ok(gpuhal_command_list_seal(list));
    assert_int_equal(gpuhal_mirror_bytes_copied(t.mirror[1]), 0);
    gpuhal_timing timing;
    assert_ok(gpuhal_queue_profile(t.rigs[1].queue, list, &timing));
    assert_ok(increment(&t, 0, t.rigs[0].queue));
    assert_ok(gpuhal_queue_submit(t.rigs[1].queue, list));
    assert_ok(gpuhal_queue_submit(t.rigs[1].queue, list));
    gpuhal_command_list_release(list);
    uint32_t word = 0;
    assert_ok(read_word(&t, 2, &word));
    assert_int_equal(word, 11);
    assert_int_equal(gpuhal_mirror_bytes_copied(t.mirror[1]), 2 * SIZE);
    close_trio(&t);
}

static void a_failed_writer_fails_the_reader(void **state) {
    (void)state;
    trio t;
    open_trio(&t, 0);
    assert_ok(make_mirror(&t));
    INJECT(t.rigs[0].mock, .call = GPUHAL_MOCK_DISPATCH, .flags = GPUHAL_MOCK_FAIL_AT_WAIT,
           .message = "the kernel faulted");
    assert_ok(increment(&t, 0, t.rigs[0].queue));
    assert_fails(increment(&t, 1, t.rigs[1].queue), GPUHAL_ERROR_BACKEND, "the kernel faulted");
    close_trio(&t);
}

static void a_lost_device_is_passed_over_for_another_holder(void **state) {
    (void)state;
    trio t;
    open_trio(&t, 0);
    assert_ok(make_mirror(&t));
    assert_ok(gpuhal_queue_fill(t.rigs[0].queue, t.mirror[0], 0, 7, SIZE));
    uint32_t word = 0;
    assert_ok(read_word(&t, 1, &word));
    INJECT(t.rigs[0].mock, .status = GPUHAL_ERROR_DEVICE_LOST);
    assert_fails(gpuhal_queue_finish(t.rigs[0].queue), GPUHAL_ERROR_DEVICE_LOST, "lost");
    word = 0;
    assert_ok(read_word(&t, 2, &word));
    assert_int_equal(word, 7);
    assert_fails(increment(&t, 2, t.rigs[2].queue), GPUHAL_ERROR_DEVICE_LOST, "lost");
    close_trio(&t);
}

static void each_call_and_allocation_can_fail(void **state) {
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        size_t skip = 0;
        for (bool reached = true; reached; skip++) {
            trio t;
            open_trio(&t, variant & 1 ? GPUHAL_FEATURE_HOST_IMPORT : 0);
            mock_rig *rig = &t.rigs[0];
            if (variant & 2)
                rig->host.failing_call = rig->host.calls + skip + 1;
            else
                INJECT(rig->mock, .skip = skip);
            uint32_t word = 0;
            if (count_round(&t, &word) == GPUHAL_OK)
                assert_int_equal(word, 16);
            else
                assert_true(*gpuhal_last_error());
            reached = variant & 2 ? rig->host.calls >= rig->host.failing_call
                                  : gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_INJECTED) > 0;
            close_trio(&t);
        }
        assert_true(skip > 8);
    }
}

enum { THREADS = 4, ROUNDS = 50 };

/* Each thread has a word of its own, which it passes to and fro. */
static gpuhal_status pass_a_word(void *user, uint32_t index) {
    const trio *t = user;
    uint64_t at = 8 * (uint64_t)index;
    GHAL_TRY(gpuhal_queue_fill(t->rigs[0].queue, t->mirror[0], at, index, 4));
    for (int i = 1; i <= ROUNDS; i++)
        GHAL_TRY(gpuhal_queue_copy_across(t->rigs[(i + 1) % 2].queue, t->mirror[(i + 1) % 2],
                                          at + (i % 2 ? 4 : 0), t->rigs[i % 2].queue,
                                          t->mirror[i % 2], at + (i % 2 ? 0 : 4), 4));
    return GPUHAL_OK;
}

static void threads_share_a_mirror(void **state) {
    (void)state;
    trio t = {0};
    for (int i = 0; i < 2; i++) {
        assert_ok(gpuhal_context_create(NULL, &t.rigs[i].context));
        assert_ok(gpuhal_mock_register(t.rigs[i].context, NULL, NULL));
        assert_ok(rig_equip(&t.rigs[i], i ? "mock" : "cpu"));
        t.devices[i] = t.rigs[i].device;
    }
    assert_ok(MIRROR(&t, .size = SIZE, .device_count = 2, .devices = t.devices));
    run_on_threads(THREADS, pass_a_word, &t);
    uint32_t words[2 * THREADS];
    assert_ok(gpuhal_queue_read(t.rigs[0].queue, words, t.mirror[0], 0, sizeof words));
    assert_ok(gpuhal_queue_finish(t.rigs[0].queue));
    for (uint32_t i = 0; i < 2 * THREADS; i++)
        assert_int_equal(words[i], i / 2);
    for (int i = 0; i < 2; i++) {
        gpuhal_buffer_release(t.mirror[i]);
        rig_close(&t.rigs[i]);
    }
}

static void refuses_bad_arguments(void **state) {
    (void)state;
    trio t;
    open_trio(&t, 0);
    gpuhal_device *twice[] = {t.devices[0], t.devices[0], NULL};
    assert_invalid(MIRROR(&t, .size = 4), "1 to 32 devices");
    assert_invalid(MIRROR(&t, .size = 4, .device_count = 1), "NULL");
    assert_invalid(MIRROR(&t, .device_count = 1, .devices = twice), "zero");
    assert_invalid(MIRROR(&t, .size = 4, .device_count = 2, .devices = twice), "twice");
    assert_invalid(MIRROR(&t, .size = 4, .device_count = 2, .devices = twice + 1), "1 is NULL");
    assert_invalid(MIRROR(&t, .size = 4, .flags = 2, .device_count = 1, .devices = twice), "flags");
    assert_fails(MIRROR(&t, .size = UINT64_MAX, .device_count = 2, .devices = t.devices),
                 GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, "out of memory");

    const mock_rig *a = &t.rigs[0];
    const mock_rig *b = &t.rigs[1];
    assert_ok(make_mirror(&t));
    void *memory;
    assert_invalid(gpuhal_buffer_map(t.mirror[0], &memory), "mapped");
    assert_invalid(gpuhal_mirror_discard(a->buffer, 0, 4), "not a mirror");
    assert_invalid(gpuhal_mirror_discard(t.mirror[0], SIZE, 4), "past the end");
    assert_invalid(gpuhal_queue_copy_across(NULL, a->buffer, 0, b->queue, b->buffer, 0, 4),
                   "queue");
    assert_invalid(gpuhal_queue_copy_across(a->queue, a->buffer, 0, b->queue, NULL, 0, 4),
                   "buffer");
    assert_invalid(gpuhal_queue_copy_across(a->queue, b->buffer, 0, b->queue, b->buffer, 0, 4),
                   "another device");
    assert_invalid(
        gpuhal_queue_copy_across(a->queue, a->buffer, 1, b->queue, b->buffer, 0, RIG_BUFFER_SIZE),
        "past the end");
    assert_invalid(gpuhal_queue_copy_across(a->queue, t.mirror[0], 2, b->queue, t.mirror[1], 0, 4),
                   "overlap");
    close_trio(&t);
}

/* It goes in pieces, each of which would overwrite the start of the next. */
static void a_copy_between_overlapping_wraps_is_refused(void **state) {
    (void)state;
    trio t;
    open_trio(&t, GPUHAL_FEATURE_HOST_IMPORT);
    static _Alignas(16) char memory[SIZE];
    gpuhal_buffer *wraps[2];
    for (int i = 0; i < 2; i++)
        assert_ok(gpuhal_buffer_create(
            t.devices[i], GPUHAL_DESC(gpuhal_buffer_desc, .size = SIZE, .host_memory = memory),
            &wraps[i]));
    gpuhal_queue *to = t.rigs[0].queue;
    gpuhal_queue *from = t.rigs[1].queue;
    assert_invalid(gpuhal_queue_copy_across(to, wraps[0], 60, from, wraps[1], 0, 64), "overlap");
    assert_ok(gpuhal_queue_copy_across(to, wraps[0], 64, from, wraps[1], 0, 64));
    assert_ok(gpuhal_queue_copy_across(to, wraps[0], 0, from, wraps[1], 0, 64));
    gpuhal_buffer_release(wraps[0]);
    gpuhal_buffer_release(wraps[1]);
    close_trio(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(importing_devices_share_memory),
        cmocka_unit_test(a_refused_import_falls_back_to_copies),
        cmocka_unit_test(contents_outlive_the_buffer_and_queue_that_wrote_them),
        cmocka_unit_test(lists_are_tracked_when_run_and_not_when_recorded),
        cmocka_unit_test(a_failed_writer_fails_the_reader),
        cmocka_unit_test(a_lost_device_is_passed_over_for_another_holder),
        cmocka_unit_test(each_call_and_allocation_can_fail),
        cmocka_unit_test(threads_share_a_mirror),
        cmocka_unit_test(refuses_bad_arguments),
        cmocka_unit_test(a_copy_between_overlapping_wraps_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
