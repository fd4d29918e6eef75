/* Queues run commands in order and asynchronously, on every backend. Events order one queue
 * against another or against the host. A failure in queued work is returned once, by the next wait
 * for that queue or for one of its events.
 *
 * Everything here is thread-safe, but an event must not be recorded while another thread uses it.
 */
#ifndef GPUHAL_QUEUE_H
#define GPUHAL_QUEUE_H

#include <gpuhal/base.h>

GPUHAL_BEGIN_DECLS

enum {
    GPUHAL_QUEUE_BORROW = 1 << 0,   /* use `native`, which the caller keeps alive and destroys */
    GPUHAL_QUEUE_TRANSFER = 1 << 1, /* a hint that it will mostly move data */
};

typedef struct gpuhal_queue_desc {
    size_t struct_size;
    uint32_t flags;
    uint64_t native; /* a CUstream; zero is the default stream */
} gpuhal_queue_desc;

/* `desc` may be NULL. */
GPUHAL_API gpuhal_status gpuhal_queue_create(gpuhal_device *device, const gpuhal_queue_desc *desc,
                                             gpuhal_queue **queue);
/* Waits for the queue's work first. */
GPUHAL_API void gpuhal_queue_release(gpuhal_queue *queue);

GPUHAL_API gpuhal_device *gpuhal_queue_device(const gpuhal_queue *queue);

/* A CUstream. Work that the caller puts on it is ordered with the library's. */
GPUHAL_API uint64_t gpuhal_queue_native(gpuhal_queue *queue);

/* Host memory given to these two belongs to the queue until a later event or
 * gpuhal_queue_finish shows that the command has run. Copies with a staging buffer are faster,
 * and never block: CUDA holds the caller here until a read into pageable memory has run. */
GPUHAL_API gpuhal_status gpuhal_queue_write(gpuhal_queue *queue, gpuhal_buffer *target,
                                            uint64_t offset, const void *source, uint64_t size);
GPUHAL_API gpuhal_status gpuhal_queue_read(gpuhal_queue *queue, void *target, gpuhal_buffer *source,
                                           uint64_t offset, uint64_t size);

/* As gpuhal_queue_write, but `source` is the caller's again on return, and pageable memory moves at
 * the link's speed: up to 8 of the context's threads take it through pinned memory that the queue
 * keeps, 4 MiB a thread. It may wait for the queue's earlier work. After a failure the range holds
 * anything. */
GPUHAL_API gpuhal_status gpuhal_queue_upload(gpuhal_queue *queue, gpuhal_buffer *target,
                                             uint64_t offset, const void *source, uint64_t size);

/* The ranges must not overlap, even through buffers that wrap or borrow the same memory. At most
 * one buffer is a staging buffer. */
GPUHAL_API gpuhal_status gpuhal_queue_copy(gpuhal_queue *queue, gpuhal_buffer *target,
                                           uint64_t target_offset, gpuhal_buffer *source,
                                           uint64_t source_offset, uint64_t size);

/* Repeats a 32-bit pattern. The offset and size are multiples of 4. */
GPUHAL_API gpuhal_status gpuhal_queue_fill(gpuhal_queue *queue, gpuhal_buffer *target,
                                           uint64_t offset, uint32_t pattern, uint64_t size);

/* Blocks until all the work queued so far has run. */
GPUHAL_API gpuhal_status gpuhal_queue_finish(gpuhal_queue *queue);

enum {
    GPUHAL_EVENT_BORROW = 1 << 0, /* use `native`; it counts as recorded */
    GPUHAL_EVENT_TIMING = 1 << 1, /* for gpuhal_event_elapsed; slower to record */
};

typedef struct gpuhal_event_desc {
    size_t struct_size;
    uint32_t flags;
    uint64_t native; /* a CUevent */
} gpuhal_event_desc;

/* `desc` may be NULL. */
GPUHAL_API gpuhal_status gpuhal_event_create(gpuhal_device *device, const gpuhal_event_desc *desc,
                                             gpuhal_event **event);
GPUHAL_API void gpuhal_event_release(gpuhal_event *event);
GPUHAL_API uint64_t gpuhal_event_native(const gpuhal_event *event);

/* The event fires when the work queued so far has run. Recording it again moves it, and leaves
 * queues that already wait for it unaffected. */
GPUHAL_API gpuhal_status gpuhal_queue_record(gpuhal_queue *queue, gpuhal_event *event);

/* Holds the queue's later work until the event fires. The host does not block. */
GPUHAL_API gpuhal_status gpuhal_queue_wait(gpuhal_queue *queue, gpuhal_event *event);

/* Blocks until the event fires, or returns GPUHAL_NOT_READY after `timeout` nanoseconds. Waiting
 * for an event that was never recorded is an error. */
GPUHAL_API gpuhal_status gpuhal_event_wait(gpuhal_event *event, uint64_t timeout);

/* GPUHAL_OK once it has fired, GPUHAL_NOT_READY before. */
GPUHAL_API gpuhal_status gpuhal_event_query(gpuhal_event *event);

/* Waits for two timing events and gives the time from one to the other. On a device without
 * GPUHAL_FEATURE_TIMESTAMPS, recording a timing event drains the queue and reads the host's clock.
 */
GPUHAL_API gpuhal_status gpuhal_event_elapsed(gpuhal_event *start, gpuhal_event *end,
                                              double *seconds);

GPUHAL_END_DECLS
#endif
