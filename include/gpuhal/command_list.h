/* Commands recorded once and submitted many times: a graph on CUDA. A list is never patched, so
 * keep what changes between submissions (token ids, positions) in a buffer.
 *
 * Record from one thread at a time. A sealed list can be submitted from any thread. */
#ifndef GPUHAL_COMMAND_LIST_H
#define GPUHAL_COMMAND_LIST_H

#include <gpuhal/base.h>

GPUHAL_BEGIN_DECLS

GPUHAL_API gpuhal_status gpuhal_command_list_create(gpuhal_device *device,
                                                    gpuhal_command_list **list);
GPUHAL_API void gpuhal_command_list_release(gpuhal_command_list *list);

/* A queue that records instead of running. It takes ops, dispatches, copies and fills, and the list
 * keeps what they use alive. A call that fails records nothing. The list owns it. */
GPUHAL_API gpuhal_queue *gpuhal_command_list_recorder(gpuhal_command_list *list);

/* Ends recording and prepares the list for the device. */
GPUHAL_API gpuhal_status gpuhal_command_list_seal(gpuhal_command_list *list);

/* Queues a sealed list, and allocates nothing unless it uses a mirror (peer.h). Submissions to one
 * queue may be in flight together; order submissions to different queues with events. */
GPUHAL_API gpuhal_status gpuhal_queue_submit(gpuhal_queue *queue, gpuhal_command_list *list);

/* The commands recorded. One op may take several. */
GPUHAL_API uint32_t gpuhal_command_list_count(const gpuhal_command_list *list);

typedef struct gpuhal_timing {
    const char *op;     /* "matmul", "dispatch", "copy"... */
    const char *kernel; /* the kernel's entry, or "" */
    double seconds;
} gpuhal_timing;

/* Runs a sealed list once, timing each command on its own, and waits. `timings` has room for
 * gpuhal_command_list_count entries; their strings last as long as the list. */
GPUHAL_API gpuhal_status gpuhal_queue_profile(gpuhal_queue *queue, gpuhal_command_list *list,
                                              gpuhal_timing *timings);

/* A CUgraphExec, once sealed. Zero with GPUHAL_GRAPH_NO_BAKING. */
GPUHAL_API uint64_t gpuhal_command_list_native(const gpuhal_command_list *list);

GPUHAL_END_DECLS
#endif
