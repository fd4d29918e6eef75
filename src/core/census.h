/* A backend's devices as it describes them. */
#ifndef GHAL_CENSUS_H
#define GHAL_CENSUS_H

#include "core/context.h"
#include "ledger/device_match.h"

typedef struct ghal_census {
    ghal_backend *backend;
    uint32_t count;
    gpuhal_device_info *infos; /* by the backend's index */
} ghal_census;

/* Starts the backend. A device that cannot be described is marked unusable. Free the census
 * whether or not this succeeds. */
gpuhal_status ghal_census_take(ghal_backend *backend, ghal_census *census);
void ghal_census_free(ghal_census *census);

/* With the calling thread's message as its note. */
void ghal_mark_unusable(gpuhal_device_info *info);

/* ghal_census_take, with the GPUs that a vendor's variable hides marked
 * unusable. Where such a variable is set and applies, higher-ranked backends may be started. */
gpuhal_status ghal_census_take_visible(ghal_backend *backend, ghal_census *census);

/* Visits the devices, best first. It starts zeroed but for `census`. */
typedef struct ghal_census_cursor {
    const ghal_census *census;
    uint32_t position;
    uint32_t index;
    const gpuhal_device_info *info;
} ghal_census_cursor;

bool ghal_census_next(ghal_census_cursor *cursor);

#endif
