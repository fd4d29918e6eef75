#include "conformance/peer_fixture.h"

static void release_device(void *device) {
    gpuhal_device_release(device);
}

static void clean_up(void *peer) {
    fixture_clean_up(peer);
}

fixture *open_peer(fixture *f, const char *id) {
    fixture *peer = fixture_defer(f, clean_up, fixture_allocate(f, sizeof *peer));
    assert_ok(gpuhal_device_open(f->context, id, &peer->device));
    fixture_defer(peer, release_device, peer->device);
    peer->info = gpuhal_device_get_info(peer->device);
    peer->queue = fixture_queue(peer);
    return peer;
}

fixture *other_device(fixture *f) {
    bool on_host = f->info->dialect == GPUHAL_DIALECT_HOST;
    return open_peer(f, on_host && !(f->mock_flags & GPUHAL_MOCK_MANUAL) ? "mock_manual" : "cpu");
}
