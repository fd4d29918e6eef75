/* Releasing in any order and during use, and many threads at once. */
#include "conformance/stall.h"
#include "conformance/work.h"

#include "platform/error.h"
#include "support/random.h"
#include "support/threads.h"

enum { WORDS = 300, THREADS = 4, ROUNDS = 12 };

typedef enum part { BUFFER, STAGING, KERNEL, LIST, EVENT, QUEUE, DEVICE, PARTS } part;

typedef struct parts {
    gpuhal_device *device;
    guarded words;
    gpuhal_buffer *staging;
    gpuhal_kernel *kernel;
    gpuhal_command_list *list;
    gpuhal_event *event;
    gpuhal_queue *queue;
} parts;

static gpuhal_status create_parts(const fixture *f, const gpuhal_kernel_desc *kernel, parts *p) {
    *p = (parts){.words.size = WORDS * sizeof(uint32_t)};
    gpuhal_buffer_desc buffer = {.struct_size = sizeof buffer, .size = p->words.size};
    GHAL_TRY(gpuhal_device_open(f->context, f->info->id, &p->device));
    GHAL_TRY(gpuhal_buffer_create(p->device, &buffer, &p->words.buffer));
    buffer.flags = GPUHAL_BUFFER_STAGING;
    GHAL_TRY(gpuhal_buffer_create(p->device, &buffer, &p->staging));
    GHAL_TRY(gpuhal_kernel_create(p->device, kernel, &p->kernel));
    GHAL_TRY(gpuhal_event_create(
        p->device, GPUHAL_DESC(gpuhal_event_desc, .flags = GPUHAL_EVENT_TIMING), &p->event));
    GHAL_TRY(gpuhal_queue_create(
        p->device, GPUHAL_DESC(gpuhal_queue_desc, .flags = GPUHAL_QUEUE_TRANSFER), &p->queue));
    GHAL_TRY(gpuhal_command_list_create(p->device, &p->list));
    GHAL_TRY(append_digit(gpuhal_command_list_recorder(p->list), p->kernel, p->words, 3));
    return gpuhal_command_list_seal(p->list);
}

/* Uses every part to leave 123 in each word of `result`, on the fixture's queue at the last. */
static gpuhal_status use_parts(const fixture *f, const parts *p, guarded result) {
    uint64_t size = p->words.size;
    GHAL_TRY(gpuhal_queue_fill(p->queue, p->words.buffer, 0, 1, size));
    GHAL_TRY(gpuhal_queue_record(p->queue, p->event));
    GHAL_TRY(gpuhal_queue_wait(f->queue, p->event));
    GHAL_TRY(append_digit(f->queue, p->kernel, p->words, 2));
    GHAL_TRY(gpuhal_queue_submit(f->queue, p->list));
    GHAL_TRY(gpuhal_queue_copy(f->queue, p->staging, 0, p->words.buffer, 0, size));
    return gpuhal_queue_copy(f->queue, result.buffer, result.offset, p->staging, 0, size);
}

static void release_part(parts *p, part which) {
    if (which == BUFFER || which == STAGING)
        gpuhal_buffer_release(which == BUFFER ? p->words.buffer : p->staging);
    else if (which == KERNEL)
        gpuhal_kernel_release(p->kernel);
    else if (which == LIST)
        gpuhal_command_list_release(p->list);
    else if (which == EVENT)
        gpuhal_event_release(p->event);
    else if (which == QUEUE)
        gpuhal_queue_release(p->queue);
    else
        gpuhal_device_release(p->device);
}

static void release_in_random_order(parts *p, uint64_t *random) {
    for (uint32_t left = (1u << PARTS) - 1; left;) {
        part which = (part)random_below(random, PARTS);
        if (left >> which & 1)
            release_part(p, which);
        left &= ~(1u << which);
    }
}

static void everything_can_be_released_while_in_use(fixture *f) {
    gpuhal_kernel_desc kernel = append_desc(f);
    for (int round = 0; round < ROUNDS; round++) {
        guarded result = zeroed_words(f, WORDS);
        parts p;
        assert_ok(create_parts(f, &kernel, &p));
        assert_ptr_equal(p.device, f->device);
        stall *held = stall_begin(f, f->queue);
        assert_ok(use_parts(f, &p, result));
        release_in_random_order(&p, &f->random);
        stall_end(held);
        assert_words(f, result, 123);
    }
}

static void releasing_a_queue_waits_and_its_event_lives_on(fixture *f) {
    gpuhal_kernel *kernel = append_kernel(f);
    guarded words = zeroed_words(f, WORDS);
    gpuhal_event *event = fixture_event(f, 0);
    gpuhal_queue *queue;
    assert_ok(gpuhal_queue_create(f->device, NULL, &queue));
    stall_end(stall_begin(f, queue));
    assert_ok(append_digit(queue, kernel, words, 6));
    assert_ok(gpuhal_queue_record(queue, event));
    gpuhal_queue_release(queue);
    assert_ok(gpuhal_event_query(event));
    assert_ok(gpuhal_queue_wait(f->queue, event));
    assert_words(f, words, 6);
}

typedef struct crowd {
    const fixture *f;
    gpuhal_kernel_desc desc;
    gpuhal_kernel *kernel;
    guarded results[THREADS];
} crowd;

static void gather(fixture *f, crowd *c) {
    *c = (crowd){.f = f, .desc = append_desc(f), .kernel = append_kernel(f)};
    for (int i = 0; i < THREADS; i++)
        c->results[i] = zeroed_words(f, WORDS);
}

static gpuhal_status count_to_nine(void *user, uint32_t index) {
    const crowd *c = user;
    for (uint32_t digit = 1; digit <= 9; digit++) {
        GHAL_TRY(append_digit(c->f->queue, c->kernel, c->results[index], digit));
        if (digit % 4 == index)
            GHAL_TRY(gpuhal_queue_finish(c->f->queue));
    }
    return GPUHAL_OK;
}

static void threads_share_a_queue_and_a_kernel(fixture *f) {
    crowd c;
    gather(f, &c);
    run_on_threads(THREADS, count_to_nine, &c);
    for (int i = 0; i < THREADS; i++)
        assert_words(f, c.results[i], 123456789);
}

static gpuhal_status churn(void *user, uint32_t index) {
    const crowd *c = user;
    uint64_t random = index;
    for (int round = 0; round < ROUNDS; round++) {
        parts p;
        gpuhal_status status = create_parts(c->f, &c->desc, &p);
        if (status == GPUHAL_OK)
            status = use_parts(c->f, &p, c->results[index]);
        release_in_random_order(&p, &random);
        GHAL_TRY(status);
    }
    return GPUHAL_OK;
}

static void threads_create_use_and_release(fixture *f) {
    crowd c;
    gather(f, &c);
    run_on_threads(THREADS, churn, &c);
    for (int i = 0; i < THREADS; i++)
        assert_words(f, c.results[i], 123);
}

SUITE(lifetime, TEST(everything_can_be_released_while_in_use),
      TEST(releasing_a_queue_waits_and_its_event_lives_on),
      TEST(threads_share_a_queue_and_a_kernel), TEST(threads_create_use_and_release))
