#include "core/census.h"

#include "platform/identity.h"
#include "platform/memory.h"
#include "platform/numbers.h"

void ghal_mark_unusable(gpuhal_device_info *info) {
    ghal_set_obstacle(info, gpuhal_last_error());
}

gpuhal_status ghal_census_take(ghal_backend *backend, ghal_census *census) {
    *census = (ghal_census){.backend = backend};
    GHAL_TRY(ghal_backend_start(backend));
    if (!backend->device_count)
        return GPUHAL_OK;
    census->infos = ghal_allocate_zeroed(&backend->context->desc.host_allocator,
                                         backend->device_count, sizeof *census->infos);
    if (!census->infos)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    census->count = backend->device_count;
    for (uint32_t i = 0; i < census->count; i++) {
        gpuhal_status status = ghal_backend_describe(backend, i, &census->infos[i]);
        if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
            return status;
        if (status != GPUHAL_OK)
            ghal_mark_unusable(&census->infos[i]);
    }
    return GPUHAL_OK;
}

void ghal_census_free(ghal_census *census) {
    gpuhal_host_free(census->backend->context, census->infos);
}

/* Within a backend: discrete before integrated, and otherwise the driver's own order. */
static const gpuhal_device_kind kinds_best_first[] = {
    GPUHAL_DEVICE_DISCRETE, GPUHAL_DEVICE_INTEGRATED, GPUHAL_DEVICE_CPU, GPUHAL_DEVICE_SOFTWARE};

bool ghal_census_next(ghal_census_cursor *cursor) {
    uint32_t count = cursor->census->count;
    while (cursor->position < count * GHAL_COUNT(kinds_best_first)) {
        gpuhal_device_kind kind = kinds_best_first[cursor->position / count];
        cursor->index = cursor->position++ % count;
        cursor->info = &cursor->census->infos[cursor->index];
        if (cursor->info->kind == kind)
            return true;
    }
    return false;
}
