/* Mirrors: one buffer that two devices see. */
#include "conformance/peer_fixture.h"

#include "platform/numbers.h"
#include "support/random.h"

static void make_mirror(fixture *const sides[2], uint64_t size, uint32_t flags,
                        gpuhal_buffer *buffers[2]) {
    gpuhal_device *devices[] = {sides[0]->device, sides[1]->device};
    assert_ok(gpuhal_mirror_create(GPUHAL_DESC(gpuhal_mirror_desc, .size = size, .flags = flags,
                                               .device_count = 2, .devices = devices),
                                   buffers));
    for (int i = 0; i < 2; i++)
        fixture_own_buffer(sides[i], buffers[i]);
}

static void scale(gpuhal_queue *queue, gpuhal_buffer *buffer, uint64_t first, uint64_t count) {
    gpuhal_view view = gpuhal_view_1d(buffer, first * sizeof(float), GPUHAL_TYPE_F32, count);
    assert_ok(gpuhal_op_elementwise(queue, GPUHAL_DESC(gpuhal_elementwise_desc,
                                                       .kind = GPUHAL_ELEMENTWISE_SCALE,
                                                       .scale = -2, .a = view, .output = view)));
}

enum { FLOATS = 700, LISTED_FIRST = 100, LISTED_COUNT = 300, STEPS = 60 };

/* Ops, lists, fills and reads on random ranges, from either side, against a plain array. */
static void walk_at_random(fixture *f, uint32_t flags) {
    fixture *sides[] = {f, other_device(f)};
    gpuhal_buffer *buffers[2];
    make_mirror(sides, FLOATS * sizeof(float), flags, buffers);
    gpuhal_queue *queues[] = {f->queue, sides[1]->queue, fixture_queue(f), fixture_queue(sides[1])};
    gpuhal_command_list *lists[2];
    for (int i = 0; i < 2; i++) {
        lists[i] = fixture_list(sides[i]);
        scale(gpuhal_command_list_recorder(lists[i]), buffers[i], LISTED_FIRST, LISTED_COUNT);
        assert_ok(gpuhal_command_list_seal(lists[i]));
    }
    float *model = fixture_allocate(f, FLOATS * sizeof *model);
    for (int i = 0; i < FLOATS; i++)
        model[i] = (float)i + 1;
    buffer_upload(f, buffers[0], 0, model, FLOATS * sizeof *model);

    for (int step = 0; step < STEPS; step++) {
        uint64_t which = random_below(&f->random, GHAL_COUNT(queues));
        gpuhal_queue *queue = queues[which];
        gpuhal_buffer *buffer = buffers[which % 2];
        uint64_t first = random_below(&f->random, FLOATS);
        uint64_t count = 1 + random_below(&f->random, FLOATS - first);
        union {
            float value;
            uint32_t bits;
        } filler = {(float)step};
        uint64_t action = random_below(&f->random, 4);
        if (action == 0) {
            scale(queue, buffer, first, count);
        } else if (action == 1) {
            assert_ok(gpuhal_queue_submit(queue, lists[which % 2]));
            first = LISTED_FIRST;
            count = LISTED_COUNT;
        } else if (action == 2) {
            assert_ok(gpuhal_queue_fill(queue, buffer, 4 * first, filler.bits, 4 * count));
        } else {
            assert_memory_equal(buffer_download(sides[which % 2], buffer, 4 * first, 4 * count),
                                model + first, 4 * count);
            continue;
        }
        for (uint64_t i = first; i < first + count; i++)
            model[i] = action == 2 ? filler.value : model[i] * -2;
    }
    for (int i = 0; i < 2; i++)
        assert_memory_equal(buffer_download(sides[i], buffers[i], 0, FLOATS * sizeof *model), model,
                            FLOATS * sizeof *model);
    bool import = sides[0]->info->features & sides[1]->info->features & GPUHAL_FEATURE_HOST_IMPORT;
    assert_int_equal(gpuhal_mirror_is_shared(buffers[0]), import && !flags);
}

static void a_mirror_shows_each_write_to_both_devices(fixture *f) {
    walk_at_random(f, 0);
}

static void a_separate_mirror_does_too(fixture *f) {
    walk_at_random(f, GPUHAL_MIRROR_SEPARATE);
}

static void a_mirror_copies_only_what_is_stale(fixture *f) {
    fixture *sides[] = {f, other_device(f)};
    gpuhal_buffer *buffers[2];
    make_mirror(sides, 4096, GPUHAL_MIRROR_SEPARATE, buffers);
    gpuhal_buffer *near = buffers[0];
    gpuhal_buffer *far = buffers[1];
    assert_ok(gpuhal_queue_fill(sides[1]->queue, far, 1024, 0, 2048));
    buffer_download(f, near, 0, 1024);
    assert_int_equal(gpuhal_mirror_bytes_copied(near), 0);
    buffer_download(f, near, 0, 2048);
    assert_int_equal(gpuhal_mirror_bytes_copied(near), 1024);
    buffer_download(f, near, 0, 4096);
    buffer_download(f, near, 0, 4096);
    buffer_download(sides[1], far, 0, 4096);
    assert_int_equal(gpuhal_mirror_bytes_copied(near), 2048);
    assert_int_equal(gpuhal_mirror_bytes_copied(far), 0);

    scale(f->queue, near, 256, 512);
    assert_ok(gpuhal_queue_fill(sides[1]->queue, far, 1024, 0, 512));
    assert_ok(gpuhal_mirror_discard(far, 1536, 512));
    scale(sides[1]->queue, far, 256, 512);
    assert_int_equal(gpuhal_mirror_bytes_copied(far), 1024);
}

SUITE(peer_mirror, TEST(a_mirror_shows_each_write_to_both_devices),
      TEST(a_separate_mirror_does_too), TEST(a_mirror_copies_only_what_is_stale))
