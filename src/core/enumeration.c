#include "core/enumeration.h"

#include "platform/identity.h"
#include "platform/memory.h"
#include "platform/numbers.h"

void ghal_mark_unusable(gpuhal_device_info *info) {
    ghal_set_obstacle(info, gpuhal_last_error());
}

gpuhal_status ghal_enumerate(ghal_backend *backend, ghal_enumeration *enumeration) {
    *enumeration = (ghal_enumeration){.backend = backend};
    GHAL_TRY(ghal_backend_start(backend));
    if (!backend->device_count)
        return GPUHAL_OK;
    enumeration->infos = ghal_allocate_zeroed(&backend->context->desc.host_allocator,
                                              backend->device_count, sizeof *enumeration->infos);
    if (!enumeration->infos)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    enumeration->count = backend->device_count;
    for (uint32_t i = 0; i < enumeration->count; i++) {
        gpuhal_status status = ghal_backend_describe(backend, i, &enumeration->infos[i]);
        if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
            return status;
        if (status != GPUHAL_OK)
            ghal_mark_unusable(&enumeration->infos[i]);
    }
    return GPUHAL_OK;
}

void ghal_enumeration_free(ghal_enumeration *enumeration) {
    gpuhal_host_free(enumeration->backend->context, enumeration->infos);
}

/* Within a backend: discrete before integrated, and otherwise the driver's own order. */
static const gpuhal_device_kind kinds_best_first[] = {
    GPUHAL_DEVICE_DISCRETE, GPUHAL_DEVICE_INTEGRATED, GPUHAL_DEVICE_CPU, GPUHAL_DEVICE_SOFTWARE};

bool ghal_enumeration_next(ghal_enumeration_cursor *cursor) {
    uint32_t count = cursor->enumeration->count;
    while (cursor->position < count * GHAL_COUNT(kinds_best_first)) {
        gpuhal_device_kind kind = kinds_best_first[cursor->position / count];
        cursor->index = cursor->position++ % count;
        cursor->info = &cursor->enumeration->infos[cursor->index];
        if (cursor->info->kind == kind)
            return true;
    }
    return false;
}
