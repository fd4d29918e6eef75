/* Order within a queue, and events between queues and the host. */
#include "conformance/stall.h"
#include "conformance/work.h"

enum { WORDS = 1000, MILLISECOND = 1000000 };

static void runs_commands_in_order(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded first = zeroed_words(f, WORDS);
    guarded second = zeroed_words(f, WORDS);
    stall *held = stall_begin(f, f->queue);
    assert_ok(gpuhal_queue_fill(f->queue, first.buffer, first.offset, 1, first.size));
    assert_ok(append_digit(f->queue, kernel, first, 2));
    assert_ok(gpuhal_queue_copy(f->queue, second.buffer, second.offset, first.buffer, first.offset,
                                first.size));
    assert_ok(append_digit(f->queue, kernel, first, 3));
    assert_ok(append_digit(f->queue, kernel, second, 4));
    stall_end(held);
    assert_words(f, first, 123);
    assert_words(f, second, 124);
}

static void takes_a_long_backlog_while_held_up(fixture *f) {
    guarded words = zeroed_words(f, 700);
    stall *held = stall_begin(f, f->queue);
    for (uint32_t i = 0; i < 700; i++) /* each leaves its mark on one more word than the next */
        assert_ok(gpuhal_queue_fill(f->queue, words.buffer, words.offset, i, 4 * (700 - i)));
    stall_end(held);
    const uint32_t *found = guarded_download(f, words);
    for (uint32_t i = 0; i < 700; i++)
        assert_int_equal(found[i], 699 - i);
}

static void an_event_fires_after_its_work(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, WORDS);
    gpuhal_event *event = fixture_event(f, 0);
    uint32_t *last = fixture_allocate(f, sizeof *last);
    stall *held = stall_begin(f, f->queue);
    assert_ok(append_digit(f->queue, kernel, words, 5));
    assert_ok(gpuhal_queue_read(f->queue, last, words.buffer, words.offset + words.size - 4, 4));
    assert_ok(gpuhal_queue_record(f->queue, event));
    if (held->certain)
        assert_fails(gpuhal_event_query(event), GPUHAL_NOT_READY, "not fired");
    stall_end(held);
    assert_ok(gpuhal_event_wait(event, GPUHAL_FOREVER));
    assert_int_equal(*last, 5);
    assert_ok(gpuhal_event_query(event));
}

static void a_wait_can_time_out(fixture *f) {
    if (f->mock)
        skip_because("the mock runs whatever a wait needs");
    gpuhal_event *event = fixture_event(f, 0);
    stall *held = stall_begin(f, f->queue);
    assert_ok(gpuhal_queue_record(f->queue, event));
    gpuhal_status status = gpuhal_event_wait(event, MILLISECOND);
    stall_end(held);
    if (status == GPUHAL_OK && !held->certain)
        skip_because("the work had ended before the wait began");
    assert_int_equal(status, GPUHAL_NOT_READY);
    assert_ok(gpuhal_event_wait(event, GPUHAL_FOREVER - 1));
}

static void queues_take_turns_through_events(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, WORDS);
    gpuhal_queue *queues[3] = {fixture_queue(f), fixture_queue(f), f->queue};
    gpuhal_event *baton = fixture_event(f, 0);
    stall *held = stall_begin(f, queues[0]);
    for (uint32_t turn = 0; turn < 9; turn++) {
        gpuhal_queue *queue = queues[turn % 3];
        if (turn)
            assert_ok(gpuhal_queue_wait(queue, baton));
        assert_ok(append_digit(queue, kernel, words, turn + 1));
        assert_ok(gpuhal_queue_record(queue, baton));
    }
    stall_end(held);
    assert_words(f, words, 123456789);
}

static void recording_again_leaves_earlier_waits_alone(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, WORDS);
    gpuhal_queue *slow = fixture_queue(f);
    gpuhal_queue *idle = fixture_queue(f);
    gpuhal_event *event = fixture_event(f, 0);
    stall *held = stall_begin(f, slow);
    assert_ok(append_digit(slow, kernel, words, 1));
    assert_ok(gpuhal_queue_record(slow, event));
    assert_ok(gpuhal_queue_wait(f->queue, event));
    assert_ok(gpuhal_queue_record(idle, event));
    assert_ok(gpuhal_event_wait(event, GPUHAL_FOREVER));
    assert_ok(append_digit(f->queue, kernel, words, 2));
    stall_end(held);
    assert_words(f, words, 12);
}

static void a_fired_event_can_be_recorded_again(fixture *f) {
    gpuhal_event *event = fixture_event(f, 0);
    assert_ok(gpuhal_queue_record(f->queue, event));
    assert_ok(gpuhal_queue_wait(f->queue, event));
    assert_ok(gpuhal_event_wait(event, GPUHAL_FOREVER));
    stall *held = stall_begin(f, f->queue);
    assert_ok(gpuhal_queue_record(f->queue, event));
    if (held->certain)
        assert_int_equal(gpuhal_event_query(event), GPUHAL_NOT_READY);
    stall_end(held);
    assert_ok(gpuhal_event_wait(event, GPUHAL_FOREVER));
}

static void one_queue_does_not_hold_up_another(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, WORDS);
    gpuhal_queue *slow = fixture_queue(f);
    gpuhal_event *slow_done = fixture_event(f, 0);
    stall *held = stall_begin(f, slow);
    assert_ok(gpuhal_queue_record(slow, slow_done));
    assert_ok(append_digit(f->queue, kernel, words, 8));
    assert_words(f, words, 8);
    if (held->certain)
        assert_int_equal(gpuhal_event_query(slow_done), GPUHAL_NOT_READY);
    stall_end(held);
}

static void timing_events_add_up(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, 100000);
    gpuhal_event *marks[3];
    for (int i = 0; i < 3; i++) {
        marks[i] = fixture_event(f, GPUHAL_EVENT_TIMING);
        assert_ok(append_digit(f->queue, kernel, words, 1));
        assert_ok(gpuhal_queue_record(f->queue, marks[i]));
    }
    double first;
    double second;
    double whole;
    assert_ok(gpuhal_event_elapsed(marks[0], marks[2], &whole));
    assert_ok(gpuhal_event_elapsed(marks[0], marks[1], &first));
    assert_ok(gpuhal_event_elapsed(marks[1], marks[2], &second));
    assert_true(first > 0 && second > 0);
    assert_float_equal((float)((first + second) / whole), 1.0f, 0.01f);
}

static void refuses_bad_arguments(fixture *f) {
    gpuhal_queue *queue;
    gpuhal_event *event;
    assert_invalid(gpuhal_queue_create(NULL, NULL, &queue), "device is NULL");
    assert_invalid(gpuhal_queue_create(f->device, NULL, NULL), "queue is NULL");
    assert_invalid(
        gpuhal_queue_create(f->device, GPUHAL_DESC(gpuhal_queue_desc, .flags = 64), &queue),
        "unknown flags");
    assert_invalid(
        gpuhal_queue_create(f->device, GPUHAL_DESC(gpuhal_queue_desc, .native = 8), &queue),
        "GPUHAL_QUEUE_BORROW");
    assert_invalid(gpuhal_queue_finish(NULL), "queue is NULL");
    assert_invalid(gpuhal_event_create(NULL, NULL, &event), "device is NULL");
    assert_invalid(gpuhal_event_create(f->device, NULL, NULL), "event is NULL");
    assert_invalid(
        gpuhal_event_create(f->device, GPUHAL_DESC(gpuhal_event_desc, .flags = 64), &event),
        "unknown flags");
    assert_invalid(
        gpuhal_event_create(f->device, GPUHAL_DESC(gpuhal_event_desc, .native = 8), &event),
        "GPUHAL_EVENT_BORROW");

    double seconds;
    gpuhal_event *timed = fixture_event(f, GPUHAL_EVENT_TIMING);
    event = fixture_event(f, 0);
    assert_invalid(gpuhal_event_wait(event, GPUHAL_FOREVER), "never recorded");
    assert_invalid(gpuhal_event_query(event), "never recorded");
    assert_invalid(gpuhal_queue_wait(f->queue, event), "never recorded");
    assert_invalid(gpuhal_event_elapsed(timed, timed, &seconds), "never recorded");
    assert_invalid(gpuhal_event_elapsed(timed, event, &seconds), "GPUHAL_EVENT_TIMING");
    assert_invalid(gpuhal_event_elapsed(timed, timed, NULL), "seconds is NULL");
    assert_invalid(gpuhal_event_wait(NULL, 0), "event is NULL");
    assert_invalid(gpuhal_queue_record(f->queue, NULL), "event is NULL");
    assert_invalid(gpuhal_queue_wait(NULL, event), "queue is NULL");
}

static void borrows_native_queues_and_events(fixture *f) {
    gpuhal_event *own = fixture_event(f, 0);
    gpuhal_queue_desc queue_desc = {sizeof queue_desc, GPUHAL_QUEUE_BORROW,
                                    gpuhal_queue_native(f->queue)};
    gpuhal_event_desc event_desc = {sizeof event_desc, GPUHAL_EVENT_BORROW,
                                    gpuhal_event_native(own)};
    gpuhal_queue *queue;
    gpuhal_event *event = NULL;
    if (!queue_desc.native) {
        event_desc.native = 8;
        assert_fails(gpuhal_queue_create(f->device, &queue_desc, &queue), GPUHAL_ERROR_UNSUPPORTED,
                     "no native queue");
        assert_fails(gpuhal_event_create(f->device, &event_desc, &event), GPUHAL_ERROR_UNSUPPORTED,
                     "no native event");
        return;
    }
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, WORDS);
    assert_ok(gpuhal_queue_create(f->device, &queue_desc, &queue));
    /* Where each recording has a handle of its own, there is none to lend before it. */
    bool lent_early = event_desc.native != 0;
    if (lent_early)
        assert_ok(gpuhal_event_create(f->device, &event_desc, &event));
    stall_end(stall_begin(f, f->queue));
    assert_ok(append_digit(f->queue, kernel, words, 1));
    assert_ok(append_digit(queue, kernel, words, 2));
    assert_ok(gpuhal_queue_record(f->queue, own));
    event_desc.native = gpuhal_event_native(own);
    if (!lent_early)
        assert_ok(gpuhal_event_create(f->device, &event_desc, &event));
    assert_ok(gpuhal_event_wait(event, GPUHAL_FOREVER));
    assert_ok(gpuhal_event_query(own));
    gpuhal_event_release(event);
    gpuhal_queue_release(queue);
    assert_words(f, words, 12);
}

SUITE(queue, TEST(runs_commands_in_order), TEST(takes_a_long_backlog_while_held_up),
      TEST(an_event_fires_after_its_work), TEST(a_wait_can_time_out),
      TEST(queues_take_turns_through_events), TEST(recording_again_leaves_earlier_waits_alone),
      TEST(a_fired_event_can_be_recorded_again), TEST(one_queue_does_not_hold_up_another),
      TEST(timing_events_add_up), TEST(refuses_bad_arguments),
      TEST(borrows_native_queues_and_events))
