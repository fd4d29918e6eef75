/* Where a load's threads meet the model's users: which weights have arrived, how far the load is
 * and how it ended. Thread-safe once it has been filled in, and no lock is held across a read, a
 * wait for the device or a callback that another thread would wait for. */
#ifndef GHAL_LOADER_CACHE_H
#define GHAL_LOADER_CACHE_H

#include "loader/chunks.h"
#include "platform/error.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct ghal_cache_entry {
    uint64_t missing;                /* bytes of the file that have yet to arrive */
    const gpuhal_gguf_tensor *scale; /* as planned */
    bool wanted;
    bool handed_out;
} ghal_cache_entry;

typedef struct ghal_cache {
    const gpuhal_host_allocator *allocator;
    gpuhal_load_progress progress;
    void *user;
    size_t count;
    uint64_t total;
    atomic_bool stopping;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    gpuhal_weight **weights; /* by the file's index */
    ghal_cache_entry *entries;
    uint64_t done;
    bool reporting; /* a thread is in the progress callback */
    bool settled;   /* the outcome stands */
    bool ended;
    ghal_failure failure; /* the first */
} ghal_cache;

void ghal_cache_init(ghal_cache *cache, const gpuhal_host_allocator *allocator,
                     const gpuhal_load_desc *desc);
/* Makes room for the plan's weights. */
gpuhal_status ghal_cache_expect(ghal_cache *cache, const ghal_plan *plan);
void ghal_cache_destroy(ghal_cache *cache);

/* The chunk is on the device. */
void ghal_cache_arrive(ghal_cache *cache, const ghal_chunk *chunk);

/* Stops the load with `status` and the calling thread's message, unless its outcome is known. */
void ghal_cache_fail(ghal_cache *cache, gpuhal_status status);
void ghal_cache_cancel(ghal_cache *cache);
bool ghal_cache_is_stopping(ghal_cache *cache);

/* Once no more will arrive: makes the last progress call, and after a failure releases the weights
 * that nobody was given. */
void ghal_cache_settle(ghal_cache *cache);
/* Then lets the waits return. */
void ghal_cache_end(ghal_cache *cache);
bool ghal_cache_has_ended(ghal_cache *cache);

gpuhal_status ghal_cache_wait(ghal_cache *cache, uint64_t timeout);
/* The entry at `index` is wanted. */
gpuhal_status ghal_cache_take(ghal_cache *cache, size_t index, gpuhal_weight **weight);
uint64_t ghal_cache_done(ghal_cache *cache);

#endif
