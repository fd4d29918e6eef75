/* Copies across devices: the device under test, with the CPU or a mock as its peer. */
#include "conformance/peer_fixture.h"

#include "platform/numbers.h"

static void copy_there_and_back(fixture *f, fixture *peer, uint64_t size) {
    const uint8_t *data = fixture_random_bytes(f, size);
    guarded first = guarded_create(f, size, NULL);
    guarded far = guarded_create(peer, size + 3, NULL);
    guarded last = guarded_create(f, size, NULL);
    assert_ok(gpuhal_queue_write(f->queue, first.buffer, first.offset, data, size));
    assert_ok(gpuhal_queue_fill(peer->queue, far.buffer, far.offset, 0, 4));
    assert_ok(gpuhal_queue_copy_across(peer->queue, far.buffer, far.offset + 3, f->queue,
                                       first.buffer, first.offset, size));
    assert_ok(gpuhal_queue_fill(f->queue, first.buffer, first.offset, 0, size / 4 * 4));
    assert_ok(gpuhal_queue_copy_across(f->queue, last.buffer, last.offset, peer->queue, far.buffer,
                                       far.offset + 3, size));
    assert_memory_equal(guarded_download(f, last), data, size);
    assert_memory_equal((uint8_t *)guarded_download(peer, far) + 3, data, size);
}

static void copies_in_order_with_both_queues(fixture *f) {
    fixture *peers[] = {other_device(f), open_peer(f, f->info->id)};
    for (size_t i = 0; i < GHAL_COUNT(peers); i++) {
        copy_there_and_back(f, peers[i], 1);
        copy_there_and_back(f, peers[i], 70001);
    }
}

static void copies_more_than_the_staging_memory(fixture *f) {
    if (f->mock || f->info->kind == GPUHAL_DEVICE_SOFTWARE)
        skip_because("the CPU runs the same code for it");
    copy_there_and_back(f, other_device(f), (9 << 20) + 5);
}

SUITE(peer, TEST(copies_in_order_with_both_queues), TEST(copies_more_than_the_staging_memory))
