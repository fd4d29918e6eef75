/* Calls into a backend that has GPUHAL_BACKEND_DRIVER. For any other, these add nothing. */
#ifndef GHAL_CORE_DRIVER_H
#define GHAL_CORE_DRIVER_H

#include "core/context.h"
#include "platform/driver_guard.h"
#include "platform/thread.h"

static inline bool ghal_has_driver(const ghal_backend *backend) {
    return backend->desc.flags & GPUHAL_BACKEND_DRIVER;
}

/* Around a call in which a driver may load or compile code. End it with ghal_driver_guard_end. */
gpuhal_status ghal_driver_guard_for(const ghal_backend *backend, ghal_driver_guard **guard);

/* Around a call in which it may only start threads. */
static inline void ghal_driver_enter(const ghal_backend *backend, ghal_thread_guard *thread_guard) {
    if (ghal_has_driver(backend))
        ghal_thread_guard_begin(thread_guard);
}

static inline void ghal_driver_leave(const ghal_backend *backend,
                                     const ghal_thread_guard *thread_guard) {
    if (ghal_has_driver(backend))
        ghal_thread_guard_end(thread_guard);
}

/* The backend's `start` and `check_default`, guarded. They fail in the child of a process that had
 * started the driver, where it would wait for threads that are gone. */
gpuhal_status ghal_driver_start(ghal_backend *backend);
gpuhal_status ghal_driver_check_default(ghal_backend *backend);

#endif
