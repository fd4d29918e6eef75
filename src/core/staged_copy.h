/* Carries bytes to one device from any other, through staging memory that is kept for next time. */
#ifndef GHAL_STAGED_COPY_H
#define GHAL_STAGED_COPY_H

#include <gpuhal/base.h>

/* With two slots, one chunk is read while the one before is written. */
typedef struct ghal_staging_ring {
    struct ghal_staging_slot {
        gpuhal_buffer *staging;
        gpuhal_event *written;
        bool in_use;
    } slots[2];
    uint32_t turn;
} ghal_staging_ring;

typedef struct ghal_endpoint {
    gpuhal_queue *queue;
    gpuhal_buffer *buffer;
    uint64_t offset;
} ghal_endpoint;

/* For one thread at a time. The ranges have been checked. */
gpuhal_status ghal_staged_copy(ghal_staging_ring *ring, ghal_endpoint target, ghal_endpoint source,
                               uint64_t size);
void ghal_staging_ring_deinit(ghal_staging_ring *ring);

#endif
