/* Writes, reads, copies and fills. */
#include "conformance/work.h"

#include "platform/numbers.h"

#include <string.h>

static const uint64_t odd_sizes[] = {1, 2, 3, 7, 63, 255, 257, 4097, 70001};

/* A region whose start is `shift` bytes off any alignment. */
static guarded shifted_region(fixture *f, uint64_t shift, uint64_t size) {
    return (guarded){guarded_create(f, shift + size, NULL).buffer, GUARD_SIZE + shift, size};
}

static void writes_and_reads_any_range(fixture *f) {
    for (uint64_t i = 0; i < GHAL_COUNT(odd_sizes); i++) {
        uint64_t size = odd_sizes[i];
        guarded region = shifted_region(f, i, size);
        const uint8_t *data = (uint8_t *)fixture_random_bytes(f, size + 1) + 1;
        guarded_upload(f, region, data);
        assert_memory_equal(guarded_download(f, region), data, size);

        uint8_t *back = fixture_allocate(f, size + 4);
        assert_ok(gpuhal_queue_read(f->queue, back + 3, region.buffer, region.offset, size));
        assert_ok(gpuhal_queue_finish(f->queue));
        assert_memory_equal(back + 3, data, size);
        assert_int_equal(back[2] | back[size + 3], 0);
    }
}

static void copies_any_range(fixture *f) {
    enum { SOURCE_SIZE = 80000 };
    const uint8_t *data = fixture_random_bytes(f, SOURCE_SIZE);
    guarded source = guarded_create(f, SOURCE_SIZE, data);
    for (uint64_t i = 0; i < GHAL_COUNT(odd_sizes); i++) {
        guarded target = shifted_region(f, i, odd_sizes[i]);
        assert_ok(gpuhal_queue_copy(f->queue, target.buffer, target.offset, source.buffer,
                                    source.offset + 3 * i + 1, target.size));
        assert_memory_equal(guarded_download(f, target), data + 3 * i + 1, target.size);
    }
}

static void copies_between_neighbours_in_one_buffer(fixture *f) {
    guarded text = guarded_create(f, 9, "...abc...");
    assert_ok(
        gpuhal_queue_copy(f->queue, text.buffer, text.offset, text.buffer, text.offset + 3, 3));
    assert_ok(
        gpuhal_queue_copy(f->queue, text.buffer, text.offset + 6, text.buffer, text.offset + 3, 3));
    assert_memory_equal(guarded_download(f, text), "abcabcabc", 9);
}

static void fills_with_any_pattern(fixture *f) {
    static const uint32_t patterns[] = {0, 0x01020304, 0xababcdcd, 0x7f7f7f7f, 0xff};
    for (uint64_t i = 0; i < GHAL_COUNT(odd_sizes); i++) {
        uint32_t pattern = patterns[i % GHAL_COUNT(patterns)];
        guarded words = shifted_region(f, 4 * i, 4 * odd_sizes[i]);
        assert_ok(gpuhal_queue_fill(f->queue, words.buffer, words.offset, pattern, words.size));
        assert_words(f, words, pattern);
    }
}

/* The source is spoiled after each call, and the sizes take the rings round several times. */
static void uploads_take_their_source_at_once(fixture *f) {
    static const uint64_t sizes[] = {1, 4097,    40000, 40000, 40000, (10 << 20) + 3,
                                     7, 2 << 20, 70001};
    uint64_t total = 0;
    for (size_t i = 0; i < GHAL_COUNT(sizes); i++)
        total += sizes[i];
    const uint8_t *data = fixture_random_bytes(f, total);
    uint8_t *source = fixture_allocate(f, total);
    guarded target = shifted_region(f, 1, total);
    for (uint64_t i = 0, done = 0; i < GHAL_COUNT(sizes); done += sizes[i++]) {
        memcpy(source, data + done, sizes[i]);
        assert_ok(
            gpuhal_queue_upload(f->queue, target.buffer, target.offset + done, source, sizes[i]));
        memset(source, 0, sizes[i]);
    }
    assert_int_equal(memcmp(guarded_download(f, target), data, total), 0);

    assert_ok(gpuhal_queue_upload(f->queue, target.buffer, 0, NULL, 0));
    assert_invalid(gpuhal_queue_upload(f->queue, target.buffer, 0, NULL, 1), "source");
    assert_invalid(gpuhal_queue_upload(f->queue, target.buffer, 2 * total, data, 1),
                   "past the end");
    assert_invalid(
        gpuhal_queue_upload(f->queue, fixture_buffer(f, 4, GPUHAL_BUFFER_STAGING), 0, data, 1),
        "staging");
    assert_invalid(gpuhal_queue_upload(gpuhal_command_list_recorder(fixture_list(f)), target.buffer,
                                       0, data, 1),
                   "recorder");
}

static void moves_megabytes(fixture *f) {
    enum { SIZE = (4 << 20) + 12 };
    if (f->mock_flags)
        skip_because("the plain mock runs the same code for it");
    const void *data = fixture_random_bytes(f, SIZE);
    guarded source = guarded_create(f, SIZE, data);
    guarded target = shifted_region(f, 4, SIZE);
    assert_ok(gpuhal_queue_copy(f->queue, target.buffer, target.offset, source.buffer,
                                source.offset, SIZE));
    assert_ok(gpuhal_queue_fill(f->queue, source.buffer, source.offset, 0x12345678, SIZE));
    assert_int_equal(memcmp(guarded_download(f, target), data, SIZE), 0);
    assert_words(f, source, 0x12345678);
}

static void goes_through_staging_both_ways(fixture *f) {
    enum { SIZE = 10007 };
    gpuhal_buffer *staging = fixture_buffer(f, 2 * SIZE + 8, GPUHAL_BUFFER_STAGING);
    void *mapped;
    assert_ok(gpuhal_buffer_map(staging, &mapped));
    assert_int_equal((uintptr_t)mapped % 4096, 0);
    assert_int_equal(gpuhal_buffer_native(staging), 0);
    uint8_t *memory = memset(mapped, 0, 2 * SIZE + 8);
    const void *data = fixture_random_bytes(f, SIZE);
    memcpy(memory + 1, data, SIZE);

    guarded region = shifted_region(f, 3, SIZE);
    assert_ok(gpuhal_queue_copy(f->queue, region.buffer, region.offset, staging, 1, SIZE));
    assert_ok(gpuhal_queue_copy(f->queue, staging, SIZE + 6, region.buffer, region.offset, SIZE));
    assert_memory_equal(guarded_download(f, region), data, SIZE);
    assert_memory_equal(memory + SIZE + 6, data, SIZE);
    assert_int_equal(memory[SIZE + 5] | memory[2 * SIZE + 6], 0);
}

static void an_event_guards_a_reused_staging_slot(fixture *f) {
    enum { SLOT = 1000, CHUNKS = 9 };
    const uint8_t *data = fixture_random_bytes(f, SLOT * CHUNKS);
    guarded region = guarded_create(f, SLOT * CHUNKS, NULL);
    gpuhal_buffer *ring = fixture_buffer(f, 2 * SLOT, GPUHAL_BUFFER_STAGING);
    gpuhal_event *emptied[2] = {fixture_event(f, 0), fixture_event(f, 0)};
    void *memory;
    assert_ok(gpuhal_buffer_map(ring, &memory));
    for (uint64_t i = 0; i < CHUNKS; i++) {
        if (i >= 2)
            assert_ok(gpuhal_event_wait(emptied[i % 2], GPUHAL_FOREVER));
        memcpy((uint8_t *)memory + i % 2 * SLOT, data + i * SLOT, SLOT);
        assert_ok(gpuhal_queue_copy(f->queue, region.buffer, region.offset + i * SLOT, ring,
                                    i % 2 * SLOT, SLOT));
        assert_ok(gpuhal_queue_record(f->queue, emptied[i % 2]));
    }
    assert_memory_equal(guarded_download(f, region), data, region.size);
}

static void empty_ranges_do_nothing(fixture *f) {
    guarded words = zeroed_words(f, 4);
    uint64_t end = gpuhal_buffer_size(words.buffer);
    assert_ok(gpuhal_queue_write(f->queue, words.buffer, end, NULL, 0));
    assert_ok(gpuhal_queue_read(f->queue, NULL, words.buffer, end, 0));
    assert_ok(gpuhal_queue_fill(f->queue, words.buffer, words.offset, 1, 0));
    assert_ok(gpuhal_queue_copy(f->queue, words.buffer, words.offset, words.buffer, 0, 0));
    assert_words(f, words, 0);
}

static void refuses_bad_arguments(fixture *f) {
    gpuhal_queue *q = f->queue;
    gpuhal_buffer *a = fixture_buffer(f, 64, 0);
    gpuhal_buffer *b = fixture_buffer(f, 64, 0);
    char *host = fixture_allocate(f, 128);
    assert_invalid(gpuhal_queue_write(NULL, a, 0, host, 1), "queue is NULL");
    assert_invalid(gpuhal_queue_write(q, NULL, 0, host, 1), "no buffer");
    assert_invalid(gpuhal_queue_write(q, a, 0, NULL, 1), "source is NULL");
    assert_invalid(gpuhal_queue_write(q, a, 1, host, 64), "past the end");
    assert_invalid(gpuhal_queue_write(q, a, UINT64_MAX, host, 2), "past the end");
    assert_invalid(gpuhal_queue_read(NULL, host, a, 0, 1), "queue is NULL");
    assert_invalid(gpuhal_queue_read(q, NULL, a, 0, 1), "target is NULL");
    assert_invalid(gpuhal_queue_read(q, host, a, 65, 0), "past the end");
    assert_invalid(gpuhal_queue_read(q, host, a, 2, UINT64_MAX), "past the end");
    assert_invalid(gpuhal_queue_fill(NULL, a, 0, 0, 4), "queue is NULL");
    assert_invalid(gpuhal_queue_fill(q, a, 2, 0, 4), "multiples of 4");
    assert_invalid(gpuhal_queue_fill(q, a, 0, 0, 6), "multiples of 4");
    assert_invalid(gpuhal_queue_fill(q, a, 64, 0, 4), "past the end");
    assert_invalid(gpuhal_queue_copy(NULL, a, 0, b, 0, 1), "queue is NULL");
    assert_invalid(gpuhal_queue_copy(q, a, 0, NULL, 0, 1), "source has no buffer");
    assert_invalid(gpuhal_queue_copy(q, a, 60, b, 0, 5), "target, 5 bytes at 60");
    assert_invalid(gpuhal_queue_copy(q, a, 0, b, 60, 5), "source, 5 bytes at 60");
    assert_invalid(gpuhal_queue_copy(q, a, 7, a, 0, 8), "overlap");
    assert_invalid(gpuhal_queue_copy(q, a, 0, a, 7, 8), "overlap");
}

static void staging_only_takes_copies(fixture *f) {
    guarded staged = {fixture_buffer(f, 64, GPUHAL_BUFFER_STAGING), 0, 64};
    char *host = fixture_allocate(f, 4);
    assert_invalid(gpuhal_queue_write(f->queue, staged.buffer, 0, host, 4), "staging");
    assert_invalid(gpuhal_queue_read(f->queue, host, staged.buffer, 0, 4), "staging");
    assert_invalid(gpuhal_queue_fill(f->queue, staged.buffer, 0, 0, 4), "staging");
    assert_invalid(gpuhal_queue_copy(f->queue, staged.buffer, 0, staged.buffer, 8, 4), "staging");
    assert_invalid(append_digit(f->queue, append_kernel(f), staged, 1), "staging");
}

SUITE(transfer, TEST(writes_and_reads_any_range), TEST(copies_any_range),
      TEST(copies_between_neighbours_in_one_buffer), TEST(fills_with_any_pattern),
      TEST(uploads_take_their_source_at_once), TEST(moves_megabytes),
      TEST(goes_through_staging_both_ways), TEST(an_event_guards_a_reused_staging_slot),
      TEST(empty_ranges_do_nothing), TEST(refuses_bad_arguments), TEST(staging_only_takes_copies))
