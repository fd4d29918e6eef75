#include "core/staged_copy.h"

#include <gpuhal/peer.h>

#include "core/handles.h"
#include "platform/numbers.h"
#include "platform/ranges.h"

enum { SMALLEST_SLOT = 1 << 16, LARGEST_SLOT = 4 << 20 };

static uint64_t largest_slot(const gpuhal_device *device) {
    return ghal_min(LARGEST_SLOT,
                    ghal_min(device->info.max_buffer_size, device->info.max_allocation_size));
}

static gpuhal_status claim(struct ghal_staging_slot *slot, gpuhal_device *device, uint64_t size) {
    if (!slot->written)
        GHAL_TRY(gpuhal_event_create(device, NULL, &slot->written));
    if (slot->in_use)
        GHAL_TRY(gpuhal_event_wait(slot->written, GPUHAL_FOREVER));
    slot->in_use = false;
    uint64_t held = gpuhal_buffer_size(slot->staging);
    if (size <= held)
        return GPUHAL_OK;
    gpuhal_buffer_release(slot->staging);
    size = ghal_min(ghal_max(size, ghal_max(2 * held, SMALLEST_SLOT)), largest_slot(device));
    return gpuhal_buffer_create(
        device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .flags = GPUHAL_BUFFER_STAGING),
        &slot->staging);
}

static gpuhal_status carry(struct ghal_staging_slot *slot, ghal_endpoint target,
                           ghal_endpoint source, uint64_t size) {
    GHAL_TRY(claim(slot, target.queue->device, size));
    GHAL_TRY(
        gpuhal_queue_read(source.queue, slot->staging->mapped, source.buffer, source.offset, size));
    GHAL_TRY(gpuhal_queue_finish(source.queue));
    gpuhal_status status =
        gpuhal_queue_copy(target.queue, target.buffer, target.offset, slot->staging, 0, size);
    if (status == GPUHAL_OK)
        status = gpuhal_queue_record(target.queue, slot->written);
    slot->in_use = status == GPUHAL_OK;
    if (!slot->in_use) { /* no event guards it, but a released buffer outlasts its work */
        gpuhal_buffer_release(slot->staging);
        slot->staging = NULL;
    }
    return status;
}

gpuhal_status ghal_staged_copy(ghal_staging_ring *ring, ghal_endpoint target, ghal_endpoint source,
                               uint64_t size) {
    while (size) {
        uint64_t chunk = ghal_min(size, largest_slot(target.queue->device));
        GHAL_TRY(
            carry(&ring->slots[ring->turn++ % GHAL_COUNT(ring->slots)], target, source, chunk));
        target.offset += chunk;
        source.offset += chunk;
        size -= chunk;
    }
    return GPUHAL_OK;
}

void ghal_staging_ring_deinit(ghal_staging_ring *ring) {
    for (size_t i = 0; i < GHAL_COUNT(ring->slots); i++) {
        gpuhal_buffer_release(ring->slots[i].staging);
        gpuhal_event_release(ring->slots[i].written);
    }
}

static gpuhal_status check_endpoint(ghal_endpoint end, const char *role, uint64_t size,
                                    gpuhal_access access) {
    GHAL_REQUIRE(end.queue, "%s has no queue", role);
    GHAL_TRY(ghal_queue_check_live(end.queue, "gpuhal_queue_copy_across"));
    GHAL_TRY(ghal_check_range(end.queue, role, end.buffer, end.offset, size, access));
    GHAL_REQUIRE(!(end.buffer->flags & GPUHAL_BUFFER_STAGING),
                 "%s is a staging buffer; map it instead", role);
    return GPUHAL_OK;
}

static gpuhal_status follow(gpuhal_queue *later, gpuhal_queue *earlier, gpuhal_event *event) {
    GHAL_TRY(gpuhal_queue_record(earlier, event));
    return gpuhal_queue_wait(later, event);
}

static gpuhal_status copy_between_queues(ghal_endpoint target, ghal_endpoint source, uint64_t size,
                                         gpuhal_event *event) {
    GHAL_TRY(follow(target.queue, source.queue, event));
    GHAL_TRY(gpuhal_queue_copy(target.queue, target.buffer, target.offset, source.buffer,
                               source.offset, size));
    return follow(source.queue, target.queue, event);
}

static gpuhal_status copy_on_one_device(ghal_endpoint target, ghal_endpoint source, uint64_t size) {
    if (target.queue == source.queue)
        return gpuhal_queue_copy(target.queue, target.buffer, target.offset, source.buffer,
                                 source.offset, size);
    gpuhal_event *event;
    GHAL_TRY(gpuhal_event_create(target.queue->device, NULL, &event));
    gpuhal_status status = copy_between_queues(target, source, size, event);
    gpuhal_event_release(event);
    return status;
}

gpuhal_status gpuhal_queue_copy_across(gpuhal_queue *target_queue, gpuhal_buffer *target,
                                       uint64_t target_offset, gpuhal_queue *source_queue,
                                       gpuhal_buffer *source, uint64_t source_offset,
                                       uint64_t size) {
    ghal_endpoint to = {target_queue, target, target_offset};
    ghal_endpoint from = {source_queue, source, source_offset};
    GHAL_TRY(check_endpoint(to, "the copy's target", size, GPUHAL_ACCESS_WRITE));
    GHAL_TRY(check_endpoint(from, "the copy's source", size, GPUHAL_ACCESS_READ));
    GHAL_REQUIRE(!target->mirror || target->mirror != source->mirror ||
                     !ghal_overlap(target_offset, size, source_offset, size),
                 "the copy's source and target overlap in one mirror");
    uint64_t target_address = (uintptr_t)target->mapped + target_offset;
    uint64_t source_address = (uintptr_t)source->mapped + source_offset;
    GHAL_REQUIRE(!target->mapped || !source->mapped || target_address == source_address ||
                     !ghal_overlap(target_address, size, source_address, size),
                 "the copy's source and target overlap in the host's memory");
    if (target_queue->device == source_queue->device)
        return copy_on_one_device(to, from, size);
    pthread_mutex_lock(&target_queue->op_lock);
    gpuhal_status status = ghal_staged_copy(&target_queue->staging_ring, to, from, size);
    pthread_mutex_unlock(&target_queue->op_lock);
    return status;
}
