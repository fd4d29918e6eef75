#include "loader/tuning.h"

#include "platform/file.h"
#include "platform/numbers.h"

enum {
    FEWEST_SLOTS = 2, /* a thread fills one while the other is sent */
    SMALL_CHUNK_SIZE = 1 << 20,
    LARGE_CHUNK_SIZE = 2 << 20,
    LARGEST_RING = 64 << 20,
    BYTES_WORTH_A_RING_BYTE = 64,
    BYTES_WORTH_A_THREAD = 16 << 20,
    THREADS_TO_FILL_A_LINK = 24,
    THREADS_TO_FILL_A_DISK = 16,
    MAX_DECODING_THREADS = 48,
};

typedef struct workload {
    uint64_t bytes; /* that the host's threads go through */
    uint64_t staged_bytes;
    bool decodes;
    bool has_workspace;
    bool has_scratch;
} workload;

static workload measure_workload(const ghal_plan *plan) {
    workload work = {0};
    for (size_t i = 0; i < plan->piece_count; i++) {
        const ghal_planned_tensor *tensor = plan->pieces[i].tensor;
        bool decodes = tensor->route == GHAL_ROUTE_HOST_EXPAND;
        bool in_place = ghal_plan_writes_in_place(plan, tensor);
        uint64_t bytes = plan->pieces[i].file_size;
        if (decodes)
            bytes = ghal_max(bytes, ghal_loaded_size(tensor, bytes));
        work.bytes += bytes;
        if (tensor->route != GHAL_ROUTE_MAP && !in_place)
            work.staged_bytes += bytes;
        work.decodes |= decodes;
        work.has_workspace |= decodes || in_place;
        work.has_scratch |= tensor->route == GHAL_ROUTE_DEVICE_EXPAND;
    }
    return work;
}

static uint64_t choose_threads(const workload *work, uint32_t processors, bool cold) {
    uint64_t threads =
        ghal_min(processors, work->decodes ? MAX_DECODING_THREADS : THREADS_TO_FILL_A_LINK);
    if (cold)
        threads = ghal_max(threads, THREADS_TO_FILL_A_DISK);
    return ghal_min(threads, ghal_divide_up(work->bytes, BYTES_WORTH_A_THREAD));
}

/* Pinning is slow and drivers serialise it, so only a long load repays a large ring. */
static uint64_t ring_budget(const workload *work) {
    return ghal_min(work->staged_bytes / BYTES_WORTH_A_RING_BYTE, LARGEST_RING);
}

/* Each chunk costs driver calls, which threads make in turn. */
static uint64_t default_chunk_size(const workload *work, uint64_t threads) {
    return threads * FEWEST_SLOTS * LARGE_CHUNK_SIZE <= ring_budget(work) ? LARGE_CHUNK_SIZE
                                                                          : SMALL_CHUNK_SIZE;
}

static uint64_t choose_chunk_size(const ghal_plan *plan, const gpuhal_load_desc *desc,
                                  const workload *work, uint64_t threads) {
    uint64_t size = desc->chunk_size ? desc->chunk_size : default_chunk_size(work, threads);
    if (desc->ring_size)
        size = ghal_min(size, desc->ring_size / (desc->chunk_size ? 1 : threads * FEWEST_SLOTS));
    size = ghal_min(size, work->bytes + UINT64_C(2) * GHAL_DIRECT_ALIGNMENT);
    size = ghal_min(size, ghal_plan_buffer_limit(plan) / FEWEST_SLOTS);
    return ghal_max(size - size % GHAL_DIRECT_ALIGNMENT, GHAL_MIN_CHUNK_SIZE);
}

static void size_ring(const ghal_plan *plan, const gpuhal_load_desc *desc, const workload *work,
                      ghal_tuning *tuning) {
    uint64_t total = desc->ring_size ? desc->ring_size / tuning->chunk_size
                                     : ghal_max((uint64_t)tuning->thread_count * FEWEST_SLOTS,
                                                ring_budget(work) / tuning->chunk_size);
    tuning->thread_count = (uint32_t)ghal_min(tuning->thread_count, total);
    uint64_t slots = ghal_min(total, ghal_divide_up(work->staged_bytes, tuning->chunk_size)) /
                     tuning->thread_count;
    slots = ghal_min(slots, ghal_plan_buffer_limit(plan) / tuning->chunk_size);
    tuning->slot_count = (uint32_t)ghal_max(1, ghal_min(slots, GHAL_MAX_SLOTS));
    tuning->queue_count = desc->queue_count && desc->queue_count < tuning->thread_count
                              ? desc->queue_count
                              : tuning->thread_count;
}

ghal_tuning ghal_tune(const ghal_plan *plan, const gpuhal_load_desc *desc, uint32_t processors,
                      bool cold) {
    workload work = measure_workload(plan);
    ghal_tuning tuning = {.has_workspace = work.has_workspace, .has_scratch = work.has_scratch};
    if (work.bytes == 0)
        return tuning;
    uint64_t threads =
        desc->thread_count ? desc->thread_count : choose_threads(&work, processors, cold);
    tuning.chunk_size = choose_chunk_size(plan, desc, &work, threads);
    tuning.thread_count =
        (uint32_t)ghal_min(threads, ghal_divide_up(work.bytes, tuning.chunk_size));
    if (work.staged_bytes)
        size_ring(plan, desc, &work, &tuning);
    return tuning;
}

void ghal_tuning_count(const ghal_tuning *tuning, gpuhal_load_stats *stats) {
    uint64_t one_each = tuning->thread_count * tuning->chunk_size;
    stats->thread_count = tuning->thread_count;
    stats->queue_count = tuning->queue_count;
    stats->chunk_size = tuning->chunk_size;
    stats->ring_size = one_each * tuning->slot_count;
    stats->host_bytes = stats->ring_size + (tuning->has_workspace ? one_each : 0);
    stats->scratch_bytes = tuning->has_scratch ? one_each : 0;
}
