#include "core/driver.h"

enum { MAX_DRIVERS = 64 };

/* A driver's state is the process's, so this is too. A backend is known by its `start`. */
static struct driver_use {
    atomic_uintptr_t start;
    atomic_uint starts; /* that succeeded, or are under way */
    atomic_uint fork_depth;
} uses[MAX_DRIVERS];

static gpuhal_status find_use(const ghal_backend *backend, struct driver_use **found) {
    uintptr_t start = (uintptr_t)backend->desc.start;
    for (struct driver_use *use = uses; use < uses + MAX_DRIVERS; use++) {
        uintptr_t known = 0;
        if (!atomic_compare_exchange_strong(&use->start, &known, start) && known != start)
            continue;
        *found = use;
        return use->starts && use->fork_depth != ghal_fork_depth
                   ? GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                               "its driver was started before a fork, and stays with the parent; "
                               "fork before opening or listing devices, or exec")
                   : GPUHAL_OK;
    }
    return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "a process has at most %d drivers", MAX_DRIVERS);
}

gpuhal_status ghal_driver_guard_for(const ghal_backend *backend, ghal_driver_guard **guard) {
    *guard = NULL;
    return ghal_has_driver(backend)
               ? ghal_driver_guard_begin(&backend->context->desc.host_allocator, guard)
               : GPUHAL_OK;
}

static gpuhal_status start_guarded(ghal_backend *backend) {
    ghal_driver_guard *guard;
    GHAL_TRY(ghal_driver_guard_for(backend, &guard));
    gpuhal_status status = backend->desc.start(backend->desc.user, backend->context, &backend->impl,
                                               &backend->device_count);
    ghal_driver_guard_end(guard);
    return status;
}

gpuhal_status ghal_driver_start(ghal_backend *backend) {
    if (!ghal_has_driver(backend))
        return start_guarded(backend);
    struct driver_use *use;
    GHAL_TRY(find_use(backend, &use));
    use->fork_depth = ghal_fork_depth;
    use->starts++;
    gpuhal_status status = start_guarded(backend);
    use->starts -= status != GPUHAL_OK;
    return status;
}

gpuhal_status ghal_driver_check_default(ghal_backend *backend) {
    if (ghal_has_driver(backend))
        GHAL_TRY(find_use(backend, &(struct driver_use *){0}));
    ghal_driver_guard *guard;
    GHAL_TRY(ghal_driver_guard_for(backend, &guard));
    gpuhal_status status = backend->desc.check_default(backend->desc.user);
    ghal_driver_guard_end(guard);
    return status;
}
