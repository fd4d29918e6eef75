/* Transfers of pageable memory, which pass through a queue's own pinned buffer. */
#include "backends/vulkan/queue.h"

#include "platform/error.h"
#include "platform/ranges.h"

#include <string.h>

enum { SMALLEST_BOUNCE = 64 << 10, LARGEST_BOUNCE = 8 << 20, BOUNCE_ALIGNMENT = 64 };

static gpuhal_status drain(vulkan_queue *queue) {
    GHAL_TRY(ghal_vulkan_flush(queue));
    return ghal_vulkan_await(queue->device, (vulkan_point){queue->timeline, queue->submitted},
                             GPUHAL_FOREVER);
}

void ghal_vulkan_drop_bounce(vulkan_queue *queue) {
    if (queue->bounce)
        ghal_vulkan_destroy_pinned(queue->device, queue->bounce);
    queue->bounce = NULL;
}

/* Finds pinned room for `size` bytes. When there is none left, it waits and starts again. */
static gpuhal_status reserve_bounce(vulkan_queue *queue, uint64_t size, void **memory) {
    uint64_t room = queue->bounce ? queue->bounce->size - queue->bounce->lead : 0;
    if (!ghal_fits(queue->bounce_used, size, room)) {
        if (queue->bounce)
            GHAL_TRY(drain(queue));
        queue->bounce_used = 0;
    }
    if (!queue->bounce || (!queue->bounce_used && room < LARGEST_BOUNCE)) {
        ghal_vulkan_drop_bounce(queue);
        void *pinned;
        room = ghal_min(ghal_max(ghal_max(size, 2 * room), SMALLEST_BOUNCE), LARGEST_BOUNCE);
        GHAL_TRY(ghal_vulkan_create_pinned(queue->device, room, &pinned, memory));
        queue->bounce = pinned;
    }
    *memory = queue->bounce->mapped + queue->bounce_used;
    queue->bounce_used += ghal_round_up(size, BOUNCE_ALIGNMENT);
    return GPUHAL_OK;
}

gpuhal_status ghal_vulkan_add_pageable(vulkan_queue *queue, const gpuhal_command *command) {
    const gpuhal_range *whole = command->ranges;
    for (uint64_t done = 0; done < whole->size; done += LARGEST_BOUNCE) {
        gpuhal_range range = ghal_part_of(*whole, done, LARGEST_BOUNCE);
        gpuhal_command part = {.kind = command->kind, .range_count = 1, .ranges = &range};
        GHAL_TRY(reserve_bounce(queue, range.size, &part.host));
        part.pinned = queue->bounce;
        char *host = (char *)command->host + done;
        if (command->kind == GPUHAL_COMMAND_WRITE)
            memcpy(part.host, host, range.size);
        GHAL_TRY(ghal_vulkan_batch_add(queue, &part));
        if (command->kind == GPUHAL_COMMAND_READ) {
            GHAL_TRY(drain(queue));
            memcpy(host, part.host, range.size);
        }
    }
    return GPUHAL_OK;
}
