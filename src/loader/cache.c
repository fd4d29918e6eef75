#include "loader/cache.h"

#include "platform/clock.h"
#include "platform/memory.h"
#include "platform/thread.h"

#include <stdio.h>

void ghal_cache_init(ghal_cache *cache, const gpuhal_host_allocator *allocator,
                     const gpuhal_load_desc *desc) {
    *cache = (ghal_cache){.allocator = allocator, .progress = desc->progress, .user = desc->user};
    pthread_mutex_init(&cache->mutex, NULL);
    ghal_cond_init(&cache->changed);
}

gpuhal_status ghal_cache_expect(ghal_cache *cache, const ghal_plan *plan) {
    size_t count = plan->tensor_count;
    cache->weights = ghal_allocate_zeroed(cache->allocator, count, sizeof *cache->weights);
    cache->entries = ghal_allocate_zeroed(cache->allocator, count, sizeof *cache->entries);
    if (!cache->weights || !cache->entries)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    cache->count = count;
    for (size_t i = 0; i < count; i++) {
        const ghal_planned_tensor *tensor = &plan->tensors[i];
        if (tensor->route == GHAL_ROUTE_SKIP)
            continue;
        uint64_t missing = tensor->rows * tensor->source_row_size;
        cache->entries[i] =
            (ghal_cache_entry){.missing = missing, .scale = tensor->scale, .wanted = true};
        cache->total += ghal_source_size(tensor);
        cache->done += ghal_source_size(tensor) - missing; /* a tail is read with the plan */
    }
    return GPUHAL_OK;
}

void ghal_cache_destroy(ghal_cache *cache) {
    for (size_t i = 0; i < cache->count; i++)
        gpuhal_weight_release(cache->weights[i]);
    ghal_free(cache->allocator, cache->weights);
    ghal_free(cache->allocator, cache->entries);
    pthread_cond_destroy(&cache->changed);
    pthread_mutex_destroy(&cache->mutex);
}

static void stop(ghal_cache *cache, gpuhal_status status, const char *message) {
    pthread_mutex_lock(&cache->mutex);
    if (cache->failure.status == GPUHAL_OK && !cache->settled) {
        cache->failure.status = status;
        snprintf(cache->failure.message, sizeof cache->failure.message, "%s", message);
        atomic_store(&cache->stopping, true);
    }
    pthread_mutex_unlock(&cache->mutex);
}

void ghal_cache_fail(ghal_cache *cache, gpuhal_status status) {
    stop(cache, status, gpuhal_last_error());
}

void ghal_cache_cancel(ghal_cache *cache) {
    stop(cache, GPUHAL_ERROR_CANCELLED, "the load was cancelled");
}

bool ghal_cache_is_stopping(ghal_cache *cache) {
    return atomic_load(&cache->stopping);
}

static void report(ghal_cache *cache, uint64_t done) {
    if (cache->progress && !ghal_cache_is_stopping(cache) &&
        !cache->progress(cache->user, done, cache->total))
        ghal_cache_cancel(cache);
}

void ghal_cache_arrive(ghal_cache *cache, const ghal_chunk *chunk) {
    bool completes = false;
    pthread_mutex_lock(&cache->mutex);
    for (size_t i = 0; i < chunk->piece_count; i++) {
        ghal_part part = ghal_chunk_part(chunk, i);
        ghal_cache_entry *entry = &cache->entries[part.piece->tensor->source->index];
        entry->missing -= part.size;
        cache->done += part.size;
        completes |= entry->missing == 0;
    }
    if (completes)
        pthread_cond_broadcast(&cache->changed);
    /* A slow callback holds up one thread; the others go on without reporting. */
    uint64_t done = cache->done;
    bool reports = cache->progress && !cache->reporting && done < cache->total;
    cache->reporting |= reports;
    pthread_mutex_unlock(&cache->mutex);
    if (!reports)
        return;
    report(cache, done);
    pthread_mutex_lock(&cache->mutex);
    cache->reporting = false;
    pthread_mutex_unlock(&cache->mutex);
}

void ghal_cache_settle(ghal_cache *cache) {
    report(cache, cache->total);
    pthread_mutex_lock(&cache->mutex);
    cache->settled = true;
    pthread_mutex_unlock(&cache->mutex);
    /* Nothing is handed out for the first time once the load is stopping. */
    for (size_t i = 0; ghal_cache_is_stopping(cache) && i < cache->count; i++) {
        if (!cache->entries[i].handed_out) {
            gpuhal_weight_release(cache->weights[i]);
            cache->weights[i] = NULL;
        }
    }
}

void ghal_cache_end(ghal_cache *cache) {
    pthread_mutex_lock(&cache->mutex);
    cache->ended = true;
    pthread_cond_broadcast(&cache->changed);
    pthread_mutex_unlock(&cache->mutex);
}

bool ghal_cache_has_ended(ghal_cache *cache) {
    pthread_mutex_lock(&cache->mutex);
    bool ended = cache->ended;
    pthread_mutex_unlock(&cache->mutex);
    return ended;
}

gpuhal_status ghal_cache_wait(ghal_cache *cache, uint64_t timeout) {
    uint64_t deadline = ghal_deadline(timeout);
    pthread_mutex_lock(&cache->mutex);
    for (bool in_time = timeout > 0; in_time && !cache->ended;)
        in_time = ghal_cond_wait_until(&cache->changed, &cache->mutex, deadline);
    bool ended = cache->ended;
    pthread_mutex_unlock(&cache->mutex);
    if (!ended)
        return GHAL_FAIL(GPUHAL_NOT_READY, "the load is still running");
    return ghal_cache_is_stopping(cache) ? ghal_failure_raise(&cache->failure) : GPUHAL_OK;
}

gpuhal_status ghal_cache_take(ghal_cache *cache, size_t index, gpuhal_weight **weight) {
    ghal_cache_entry *entry = &cache->entries[index];
    pthread_mutex_lock(&cache->mutex);
    while (!entry->handed_out) {
        if (entry->missing == 0 && cache->failure.status == GPUHAL_OK)
            entry->handed_out = true;
        else if (cache->ended)
            break;
        else
            pthread_cond_wait(&cache->changed, &cache->mutex);
    }
    *weight = entry->handed_out ? cache->weights[index] : NULL;
    pthread_mutex_unlock(&cache->mutex);
    return *weight ? GPUHAL_OK : ghal_failure_raise(&cache->failure);
}

uint64_t ghal_cache_done(ghal_cache *cache) {
    pthread_mutex_lock(&cache->mutex);
    uint64_t done = cache->done;
    pthread_mutex_unlock(&cache->mutex);
    return done;
}
