/* Where drivers are not known to touch the process's handlers or environment. */
#include "platform/driver_guard.h"

#include "platform/memory.h"
#include "platform/thread.h"

struct ghal_driver_guard {
    const gpuhal_host_allocator *allocator;
    ghal_thread_guard thread_guard;
};

gpuhal_status ghal_driver_guard_begin(const gpuhal_host_allocator *allocator,
                                      ghal_driver_guard **guard) {
    ghal_driver_guard *made = *guard = ghal_allocate_zeroed(allocator, 1, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->allocator = allocator;
    ghal_thread_guard_begin(&made->thread_guard);
    return GPUHAL_OK;
}

void ghal_driver_guard_end(ghal_driver_guard *guard) {
    if (!guard)
        return;
    ghal_thread_guard_end(&guard->thread_guard);
    ghal_free(guard->allocator, guard);
}

void ghal_division_handler_retain(void) {
}

void ghal_division_handler_release(void) {
}
