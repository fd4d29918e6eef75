/* What the allocator's files share. */
#ifndef GHAL_ALLOCATOR_H
#define GHAL_ALLOCATOR_H

#include "core/budget.h"

struct gpuhal_allocator {
    atomic_uint references;
    gpuhal_context *context;
    const char *backend; /* or NULL for all */
    uint64_t headroom;
    ghal_reservation_owner held; /* under the account's lock */
};

/* Fails if `name`, a backend's or a device's, is outside the allocator's backend. */
gpuhal_status ghal_allocator_check_scope(const gpuhal_allocator *allocator, const char *name);

/* Marks a device that cannot be measured as unusable. Only a want of host memory fails. */
gpuhal_status ghal_allocator_measure(const gpuhal_allocator *allocator, gpuhal_device_info *info,
                                     ghal_budget *budget);

/* The device that gpuhal_allocator_query_memory would look at. */
gpuhal_status ghal_allocator_find(gpuhal_allocator *allocator, const char *name,
                                  gpuhal_device_info *info);

#endif
