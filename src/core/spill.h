/* Scalars past GPUHAL_MAX_SCALAR_SIZE. No backend sees them: it gets a dispatch with no scalars and
 * one more binding, which holds them. */
#ifndef GHAL_SPILL_H
#define GHAL_SPILL_H

#include <gpuhal/backend.h>

#include <pthread.h>

static inline bool ghal_spills(uint32_t scalar_size) {
    return scalar_size > GPUHAL_MAX_SCALAR_SIZE;
}

/* A queue's memory for them. Each dispatch in flight has its own slot in both buffers. */
typedef struct ghal_spill {
    pthread_mutex_t lock; /* taken after the queue's op_lock, and before a mirror's */
    gpuhal_buffer *staging;
    gpuhal_buffer *slots;
    uint64_t used;
    uint64_t last_serial; /* of the queue's last work that reads them */
} ghal_spill;

void ghal_spill_init(ghal_spill *spill);
void ghal_spill_deinit(ghal_spill *spill);

/* Changes a descriptor into the one that the backend gets for `kernel`. */
void ghal_spill_adapt_kernel(gpuhal_kernel_desc *desc, gpuhal_kernel *kernel);

/* Queues the copy of a dispatch's scalars, and makes the command bind them. `ranges` is its own;
 * that and `buffers` have room for one more. Hold the lock until the command is queued too. */
gpuhal_status ghal_spill_dispatch(gpuhal_queue *queue, gpuhal_command *command,
                                  gpuhal_range *ranges, gpuhal_buffer **buffers);

/* Uploads those of a list's dispatches once, so that a submission costs nothing more. */
gpuhal_status ghal_spill_list(gpuhal_command_list *list);

#endif
