/* Where drivers are not known to touch the process's handlers or environment. */
#include "platform/driver_guard.h"

#include "platform/memory.h"
#include "platform/thread.h"

struct ghal_driver_guard {
    const gpuhal_host_allocator *allocator;
    ghal_shield shield;
};

gpuhal_status ghal_driver_guard_begin(const gpuhal_host_allocator *allocator,
                                      ghal_driver_guard **guard) {
    ghal_driver_guard *made = *guard = ghal_allocate_zeroed(allocator, 1, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->allocator = allocator;
    ghal_shield_raise(&made->shield);
    return GPUHAL_OK;
}

void ghal_driver_guard_end(ghal_driver_guard *guard) {
    if (!guard)
        return;
    ghal_shield_lower(&guard->shield);
    ghal_free(guard->allocator, guard);
}

void ghal_division_handler_retain(void) {
}

void ghal_division_handler_release(void) {
}
