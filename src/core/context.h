/* The context and its registry of backends. */
#ifndef GHAL_CONTEXT_H
#define GHAL_CONTEXT_H

#include <gpuhal/backend.h>

#include "ledger/account.h"
#include "platform/error.h"
#include "platform/fork.h"
#include "platform/pool.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct ghal_backend {
    struct ghal_backend *_Atomic next; /* by falling priority; entries are never removed */
    gpuhal_context *context;
    char name[32];
    char alias[32];
    gpuhal_backend_desc desc;
    gpuhal_device_vtable device;
    gpuhal_buffer_vtable buffer;
    gpuhal_kernel_vtable kernel;
    gpuhal_queue_vtable queue;
    gpuhal_event_vtable event;

    pthread_mutex_t lock; /* starting, and opening and closing devices */
    bool started;
    ghal_failure absence;
    bool default_checked;
    ghal_failure no_default; /* why it is used only when named */
    void *impl;
    uint32_t device_count;
    gpuhal_device *open_devices;

    pthread_mutex_t probe_lock; /* adding to the results; taken before `lock` */
    struct ghal_probe_result *_Atomic probe_results; /* see probe.h */
} ghal_backend;

struct gpuhal_context {
    atomic_uint references;
    unsigned fork_depth; /* of the process that made it */
    gpuhal_context_desc desc;
    bool portable_kernels_only;
    gpuhal_status (*self_test)(gpuhal_device *device); /* see probe.h */
    ghal_pool *pool;
    pthread_mutex_t registry_lock;
    pthread_mutex_t mirror_turn; /* held to queue a use of any of its exclusive mirrors */
    ghal_backend *_Atomic backends;
    ghal_account account;
};

/* One with no backends yet. */
gpuhal_status ghal_context_create(const gpuhal_context_desc *desc, gpuhal_context **context);

/* Whether the context was made before a fork whose child this is. Its threads are gone then, and
 * its locks may be held for good, so a call on any of its objects must touch nothing. */
static inline bool ghal_is_inherited(const gpuhal_context *context) {
    return context->fork_depth != ghal_fork_depth;
}

static inline gpuhal_status ghal_context_check(const gpuhal_context *context) {
    return ghal_is_inherited(context)
               ? GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                           "the context was made before a fork, and stays with the parent; "
                           "make a new one in the child")
               : GPUHAL_OK;
}

gpuhal_status ghal_backend_find(gpuhal_context *context, const char *name, size_t length,
                                ghal_backend **backend);
/* Whether `name` is that backend, or a device of it. Either may use the backend's alias. */
bool ghal_name_is_within(gpuhal_context *context, const char *name, const char *backend);
/* Starts it once; later calls repeat the outcome. */
gpuhal_status ghal_backend_start(ghal_backend *backend);
/* Fails for a backend that is used only when it is named, and starts nothing. */
gpuhal_status ghal_backend_check_default(ghal_backend *backend);
/* As the backend gives it, and then with what the core knows too. */
gpuhal_status ghal_backend_describe_plainly(ghal_backend *backend, uint32_t index,
                                            gpuhal_device_info *info);
gpuhal_status ghal_backend_describe(ghal_backend *backend, uint32_t index,
                                    gpuhal_device_info *info);
gpuhal_status ghal_backend_query_memory(ghal_backend *backend, uint32_t index, uint64_t *available);
void ghal_backend_destroy(ghal_backend *backend);

#endif
