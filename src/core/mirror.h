/* One set of contents on several devices. mirror.c makes it, and coherence.c keeps it true. */
#ifndef GHAL_MIRROR_H
#define GHAL_MIRROR_H

#include "core/handles.h"
#include "core/holders.h"

typedef struct ghal_replica {
    /* The caller's buffer is a second handle on this one, whose commands are not tracked. */
    gpuhal_buffer *storage;
    gpuhal_queue *reader; /* serves the other replicas; NULL when memory is shared */
    ghal_staging_ring staging_ring;
    _Atomic uint64_t bytes_copied;

    gpuhal_event *used; /* fires after every command so far that uses this replica */
    gpuhal_queue *used_on;
    uint64_t used_serial;
    bool may_be_reading; /* since the host last saw `used` fire */
    bool may_be_writing;
} ghal_replica;

typedef struct ghal_mirror {
    atomic_uint references; /* the caller's buffers */
    gpuhal_context *context;
    bool shared;
    bool exclusive;       /* a GPU's memory, which its APIs own one at a time, even to read */
    pthread_mutex_t lock; /* taken after op_lock and mirror_turn, and before every other */
    ghal_holders holders;
    uint32_t replica_count;
    ghal_replica replicas[];
} ghal_mirror;

/* Runs a command of which some buffers are mirrors'. */
gpuhal_status ghal_mirrors_run(gpuhal_queue *queue, const gpuhal_command *command,
                               gpuhal_buffer *const *buffers, uint32_t buffer_count);

/* These bracket a list's commands. Once the first succeeds, the second follows whatever happened,
 * and passes on `status`. */
gpuhal_status ghal_mirrors_begin_list(gpuhal_queue *queue, const gpuhal_command_list *list);
gpuhal_status ghal_mirrors_end_list(gpuhal_queue *queue, const gpuhal_command_list *list,
                                    gpuhal_status status);

#endif
