/* Staging memory that a queue keeps, for bytes on their way to its device. */
#ifndef GHAL_STAGING_RING_H
#define GHAL_STAGING_RING_H

#include <gpuhal/base.h>

/* With two slots, one is filled while the other is sent. Small copies share a slot. */
typedef struct ghal_staging_ring {
    struct ghal_staging_slot {
        gpuhal_buffer *staging;
        gpuhal_event *sent; /* recorded when the ring last left the slot */
        bool in_flight;
    } slots[2];
    uint32_t current;
    uint64_t used; /* of the current slot */
} ghal_staging_ring;

/* One for each thread of an upload. Sixteen were slower on an H100. */
enum { GHAL_STAGING_RINGS = 8 };

/* `wanted`, or the most that one claim on the device may take. */
uint64_t ghal_staging_chunk(const gpuhal_device *device, uint64_t wanted);

/* Gives room for the caller to fill, and to copy from on `queue` before it claims again. A ring is
 * for one thread at a time. */
gpuhal_status ghal_staging_claim(ghal_staging_ring *ring, gpuhal_queue *queue, uint64_t size,
                                 gpuhal_buffer **staging, uint64_t *offset);
/* Moves on to the other slot, as a ring must before it serves another queue. */
gpuhal_status ghal_staging_leave(ghal_staging_ring *ring, gpuhal_queue *queue);
void ghal_staging_ring_deinit(ghal_staging_ring *ring);

#endif
