/* Sends pageable memory to a device. Threads take chunks in turn, each through a ring of its own.
 */
#include "core/handles.h"

#include "platform/numbers.h"

#include <string.h>

enum { CHUNK_SIZE = 2 << 20 };

typedef struct upload {
    gpuhal_queue *queue;
    gpuhal_buffer *target;
    uint64_t offset;
    const char *source;
    uint64_t size;
    _Atomic uint64_t taken;
    atomic_bool has_failed;
    ghal_failure failure;
} upload;

static gpuhal_status send_chunks(upload *work, ghal_staging_ring *ring) {
    const uint64_t most = ghal_staging_chunk(work->queue->device, CHUNK_SIZE);
    for (uint64_t done;
         !work->has_failed && (done = atomic_fetch_add(&work->taken, most)) < work->size;) {
        const uint64_t size = ghal_min(most, work->size - done);
        gpuhal_buffer *staging;
        uint64_t at;
        GHAL_TRY(ghal_staging_claim(ring, work->queue, size, &staging, &at));
        memcpy((char *)staging->mapped + at, work->source + done, size);
        GHAL_TRY(
            gpuhal_queue_copy(work->queue, work->target, work->offset + done, staging, at, size));
    }
    return GPUHAL_OK;
}

static void send(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    upload *work = user;
    const gpuhal_status status = send_chunks(work, &work->queue->staging_rings[index]);
    if (status != GPUHAL_OK && !atomic_exchange(&work->has_failed, true))
        ghal_failure_keep(&work->failure, status);
}

gpuhal_status gpuhal_queue_upload(gpuhal_queue *queue, gpuhal_buffer *target, uint64_t offset,
                                  const void *source, uint64_t size) {
    GHAL_REQUIRE_GIVEN(queue);
    GHAL_TRY(ghal_queue_check_live(queue, __func__));
    GHAL_TRY(
        ghal_check_range(queue, "the upload's target", target, offset, size, GPUHAL_ACCESS_WRITE));
    GHAL_REQUIRE(!(target->flags & GPUHAL_BUFFER_STAGING),
                 "the upload's target is a staging buffer; map it instead");
    if (!size)
        return GPUHAL_OK;
    GHAL_REQUIRE_GIVEN(source);
    /* A CPU has no link to feed, so staging would only copy twice. */
    if (queue->device->info.dialect == GPUHAL_DIALECT_HOST &&
        queue->device->info.kind == GPUHAL_DEVICE_CPU) {
        GHAL_TRY(gpuhal_queue_write(queue, target, offset, source, size));
        return gpuhal_queue_finish(queue);
    }
    upload work = {queue, target, offset, source, size};
    const uint64_t threads =
        ghal_min(ghal_divide_up(size, CHUNK_SIZE),
                 ghal_min(gpuhal_context_thread_count(queue->context), GHAL_STAGING_RINGS));
    pthread_mutex_lock(&queue->op_lock);
    gpuhal_parallel_for(queue->context, threads, send, &work);
    pthread_mutex_unlock(&queue->op_lock);
    return work.has_failed ? ghal_failure_raise(&work.failure) : GPUHAL_OK;
}
