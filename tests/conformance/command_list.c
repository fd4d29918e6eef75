/* Commands recorded once and submitted many times. */
#include "conformance/stall.h"
#include "conformance/work.h"

enum { WORDS = 777 };

/* A sealed list that appends 1 and then 2. */
static gpuhal_command_list *two_digit_list(fixture *f, guarded words) {
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_kernel *kernel = append_kernel(f);
    assert_ok(append_digit(gpuhal_command_list_recorder(list), kernel, words, 1));
    assert_ok(append_digit(gpuhal_command_list_recorder(list), kernel, words, 2));
    assert_ok(gpuhal_command_list_seal(list));
    return list;
}

static void runs_only_when_submitted_and_in_order(fixture *f) {
    guarded words = zeroed_words(f, WORDS);
    gpuhal_command_list *list = two_digit_list(f, words);
    gpuhal_kernel *kernel = append_kernel(f);
    assert_int_equal(gpuhal_command_list_count(list), 2);
    bool on_hip = f->info->dialect == GPUHAL_DIALECT_HIP; /* needs ROCm 5.7 or later */
    assert_int_equal(gpuhal_command_list_native(list) != 0,
                     f->info->dialect == GPUHAL_DIALECT_CUDA || on_hip ||
                         f->info->dialect == GPUHAL_DIALECT_VULKAN);
    assert_words(f, words, 0);
    stall *held = stall_begin(f, f->queue);
    assert_ok(gpuhal_queue_submit(f->queue, list));
    assert_ok(gpuhal_queue_submit(f->queue, list));
    assert_ok(append_digit(f->queue, kernel, words, 9));
    assert_ok(gpuhal_queue_submit(f->queue, list));
    stall_end(held);
    assert_words(f, words, 1212912);
}

static void reads_its_staging_buffer_anew_each_time(fixture *f) {
    gpuhal_buffer *staging = fixture_buffer(f, 12, GPUHAL_BUFFER_STAGING);
    guarded pair = zeroed_words(f, 2);
    guarded copied = zeroed_words(f, 2);
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    assert_ok(gpuhal_queue_fill(recorder, pair.buffer, pair.offset, 8, 8));
    assert_ok(gpuhal_queue_copy(recorder, pair.buffer, pair.offset, staging, 0, 4));
    assert_ok(append_digit(recorder, append_kernel(f), pair, 5));
    assert_ok(
        gpuhal_queue_copy(recorder, copied.buffer, copied.offset, pair.buffer, pair.offset, 8));
    assert_ok(gpuhal_queue_copy(recorder, staging, 4, copied.buffer, copied.offset, 8));
    assert_ok(gpuhal_command_list_seal(list));

    void *mapped;
    assert_ok(gpuhal_buffer_map(staging, &mapped));
    uint32_t *host = mapped;
    for (uint32_t input = 1; input <= 3; input++) {
        host[0] = input;
        assert_ok(gpuhal_queue_submit(f->queue, list));
        assert_ok(gpuhal_queue_finish(f->queue));
        assert_int_equal(host[1], input * 10 + 5);
        assert_int_equal(host[2], 85);
    }
    assert_memory_equal(guarded_download(f, copied), host + 1, 8);
}

static void moves_between_queues(fixture *f) {
    guarded words = zeroed_words(f, WORDS);
    gpuhal_command_list *list = two_digit_list(f, words);
    gpuhal_queue *other = fixture_queue(f);
    gpuhal_event *event = fixture_event(f, 0);
    stall *held = stall_begin(f, other);
    assert_ok(gpuhal_queue_submit(other, list));
    assert_ok(gpuhal_queue_record(other, event));
    assert_ok(gpuhal_queue_wait(f->queue, event));
    assert_ok(gpuhal_queue_submit(f->queue, list));
    stall_end(held);
    assert_words(f, words, 1212);
}

static void keeps_what_it_uses_alive(fixture *f) {
    guarded result = zeroed_words(f, WORDS);
    guarded between = {.size = result.size};
    gpuhal_kernel_desc desc = append_desc(f);
    gpuhal_kernel *kernel;
    assert_ok(gpuhal_kernel_create(f->device, &desc, &kernel));
    assert_ok(gpuhal_buffer_create(f->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = result.size),
                                   &between.buffer));
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    assert_ok(gpuhal_queue_fill(recorder, between.buffer, 0, 4, result.size));
    assert_ok(append_digit(recorder, kernel, between, 5));
    assert_ok(
        gpuhal_queue_copy(recorder, result.buffer, result.offset, between.buffer, 0, result.size));
    gpuhal_kernel_release(kernel);
    gpuhal_buffer_release(between.buffer);
    assert_ok(gpuhal_command_list_seal(list));
    assert_ok(gpuhal_queue_submit(f->queue, list));
    assert_words(f, result, 45);
}

static void can_be_empty(fixture *f) {
    gpuhal_command_list *list = fixture_list(f);
    assert_ok(gpuhal_command_list_seal(list));
    assert_int_equal(gpuhal_command_list_count(list), 0);
    assert_ok(gpuhal_queue_submit(f->queue, list));
    assert_ok(gpuhal_queue_profile(f->queue, list, NULL));
}

static void is_profiled_command_by_command(fixture *f) {
    guarded words = zeroed_words(f, 100000);
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    assert_ok(gpuhal_queue_fill(recorder, words.buffer, words.offset, 3, words.size));
    assert_ok(append_digit(recorder, append_kernel(f), words, 1));
    assert_ok(gpuhal_command_list_seal(list));
    gpuhal_timing timings[2];
    assert_invalid(gpuhal_queue_profile(f->queue, list, NULL), "timings is NULL");
    assert_ok(gpuhal_queue_profile(f->queue, list, timings));
    assert_string_equal(timings[0].op, "fill");
    assert_string_equal(timings[0].kernel, "");
    assert_string_equal(timings[1].op, "dispatch");
    assert_string_equal(timings[1].kernel, "append");
    assert_true(timings[0].seconds > 0 && timings[1].seconds > 0);
    assert_words(f, words, 31);
}

static void refuses_misuse(fixture *f) {
    gpuhal_command_list *list;
    assert_invalid(gpuhal_command_list_create(NULL, &list), "device is NULL");
    assert_invalid(gpuhal_command_list_create(f->device, NULL), "list is NULL");
    assert_invalid(gpuhal_command_list_seal(NULL), "list is NULL");
    assert_invalid(gpuhal_queue_submit(f->queue, NULL), "list is NULL");

    list = fixture_list(f);
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    gpuhal_buffer *buffer = fixture_buffer(f, 4, 0);
    gpuhal_event *event = fixture_event(f, 0);
    char host[4] = {0};
    assert_invalid(gpuhal_queue_write(recorder, buffer, 0, host, 4), "recorder");
    assert_invalid(gpuhal_queue_read(recorder, host, buffer, 0, 4), "recorder");
    assert_invalid(gpuhal_queue_record(recorder, event), "recorder");
    assert_invalid(gpuhal_queue_wait(recorder, event), "recorder");
    assert_invalid(gpuhal_queue_finish(recorder), "recorder");
    assert_invalid(gpuhal_queue_fill(recorder, buffer, 0, 0, 8), "past the end");
    assert_int_equal(gpuhal_command_list_count(list), 0);
    assert_invalid(gpuhal_queue_submit(f->queue, list), "not sealed");

    assert_ok(gpuhal_command_list_seal(list));
    assert_invalid(gpuhal_command_list_seal(list), "sealed already");
    assert_invalid(gpuhal_queue_fill(recorder, buffer, 0, 0, 4), "is sealed");
    assert_invalid(gpuhal_queue_submit(recorder, list), "recorder");
}

SUITE(command_list, TEST(runs_only_when_submitted_and_in_order),
      TEST(reads_its_staging_buffer_anew_each_time), TEST(moves_between_queues),
      TEST(keeps_what_it_uses_alive), TEST(can_be_empty), TEST(is_profiled_command_by_command),
      TEST(refuses_misuse))
