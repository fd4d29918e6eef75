/* Runs a prepared pipeline's threads. */
#include "loader/pipeline.h"

#include "loader/worker.h"
#include "platform/clock.h"
#include "platform/memory.h"
#include "platform/numbers.h"
#include "platform/thread.h"

#include <gpuhal/queue.h>

/* The first workers own the queues, and later ones share them. */
static gpuhal_status enlist(ghal_pipeline *pipeline, ghal_worker *workers, uint32_t index) {
    const ghal_tuning *tuning = &pipeline->tuning;
    workers[index].pipeline = pipeline;
    if (tuning->queue_count == 0)
        return GPUHAL_OK;
    ghal_worker *owner = &workers[index % tuning->queue_count];
    workers[index].queue = owner->queue;
    workers[index].wait_lock = &owner->own_wait_lock;
    if (index >= tuning->queue_count)
        return GPUHAL_OK;
    pthread_mutex_init(&owner->own_wait_lock, NULL);
    return gpuhal_queue_create(
        pipeline->device,
        GPUHAL_DESC(gpuhal_queue_desc, .flags = tuning->has_scratch ? 0 : GPUHAL_QUEUE_TRANSFER),
        &owner->queue);
}

/* Returns how many ran. The calling thread is the last of them, and that comes early if the system
 * refuses a thread. */
static uint32_t run_workers(ghal_pipeline *pipeline, ghal_worker *workers) {
    uint32_t started = 0;
    gpuhal_status status = enlist(pipeline, workers, 0);
    while (status == GPUHAL_OK && started + 1 < pipeline->tuning.thread_count &&
           ghal_thread_start(&workers[started].thread, ghal_worker_run, &workers[started]) ==
               GPUHAL_OK)
        status = enlist(pipeline, workers, ++started);
    if (status == GPUHAL_OK)
        ghal_worker_run(&workers[started]);
    else
        ghal_cache_fail(pipeline->cache, status);
    for (uint32_t i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    return started + 1;
}

/* Freeing pinned memory stalls the whole device, so nothing is freed until every copy is done. */
static void dismiss(const ghal_pipeline *pipeline, ghal_worker *workers, uint32_t count) {
    for (uint32_t i = 0; i < ghal_min(count, pipeline->tuning.queue_count); i++) {
        gpuhal_queue_release(workers[i].queue);
        pthread_mutex_destroy(&workers[i].own_wait_lock);
    }
    for (uint32_t i = 0; i < count; i++)
        ghal_worker_destroy(&workers[i]);
    ghal_free(pipeline->plan.allocator, workers);
}

ghal_pipeline_report ghal_pipeline_run(ghal_pipeline *pipeline) {
    uint64_t start = ghal_now();
    ghal_pipeline_report report = {.finish_time = start};
    if (pipeline->tuning.thread_count == 0)
        return report;
    ghal_worker *workers = ghal_allocate_zeroed(pipeline->plan.allocator,
                                                pipeline->tuning.thread_count, sizeof *workers);
    if (!workers) {
        ghal_cache_fail(pipeline->cache, GPUHAL_ERROR_OUT_OF_HOST_MEMORY);
        return report;
    }
    pthread_mutex_init(&pipeline->cursor_mutex, NULL);
    report.thread_count = run_workers(pipeline, workers);
    report.finish_time = ghal_now();
    pthread_mutex_destroy(&pipeline->cursor_mutex);

    double time = (double)ghal_max(report.finish_time - start, 1) * report.thread_count;
    for (uint32_t i = 0; i < report.thread_count; i++)
        report.busy_fraction += (double)workers[i].busy_time / time;
    report.direct_bytes = ghal_source_direct_bytes(&pipeline->source);
    dismiss(pipeline, workers, report.thread_count);

    /* A change after a shard's last read still reaches the pages that are mapped. */
    gpuhal_status status = ghal_source_require_unchanged(&pipeline->source);
    if (status != GPUHAL_OK)
        ghal_cache_fail(pipeline->cache, status);
    return report;
}
