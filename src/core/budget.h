/* How much of a device is on offer, and claiming some of it. The device need not be open. */
#ifndef GHAL_BUDGET_H
#define GHAL_BUDGET_H

#include <gpuhal/allocator.h>

#include "core/context.h"

typedef struct ghal_budget {
    gpuhal_memory_stats stats;
    uint64_t offered; /* to this process: what is available or inherited, and really there */
    bool is_open;     /* in this context */
} ghal_budget;

/* If the ledger cannot be read, the first goes on with a warning, and the second fails. */
gpuhal_status ghal_budget_measure(gpuhal_context *context, const gpuhal_device_info *info,
                                  uint64_t headroom, ghal_budget *budget);
gpuhal_status ghal_budget_measure_strictly(gpuhal_context *context, const gpuhal_device_info *info,
                                           uint64_t headroom, ghal_budget *budget);

typedef struct ghal_claim {
    ghal_reservation_owner *owner; /* NULL for a load's own */
    uint64_t bytes;
    uint64_t headroom;
    const char *label; /* or NULL */
} ghal_claim;

/* Reserves the bytes if they are on offer. If not it succeeds with an id of zero, and `budget` says
 * what there was. A failure of the ledger fails an allocator's claim, and not a load's own. */
gpuhal_status ghal_budget_claim(gpuhal_context *context, const gpuhal_device_info *info,
                                const ghal_claim *claim, ghal_budget *budget, uint64_t *id);

#endif
