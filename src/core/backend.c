/* Starting a registered backend, and asking it about its devices. */
#include "core/context.h"

#include "core/trial.h"

#include <stdio.h>
#include <string.h>

static gpuhal_status start_locked(ghal_backend *backend) {
    if (backend->started)
        return GPUHAL_OK;
    if (backend->absence.status != GPUHAL_OK)
        return ghal_failure_raise(&backend->absence);
    gpuhal_status status = backend->desc.start(backend->desc.user, backend->context, &backend->impl,
                                               &backend->device_count);
    backend->started = status == GPUHAL_OK;
    /* A shortage of memory may pass, so it is not remembered. */
    if (backend->started || status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
        return status;
    gpuhal_fail(status, "%s is unavailable: %s", backend->name, gpuhal_last_error());
    ghal_failure_keep(&backend->absence, status);
    gpuhal_log(backend->context, GPUHAL_LOG_INFO, "%s", backend->absence.message);
    return status;
}

gpuhal_status ghal_backend_start(ghal_backend *backend) {
    pthread_mutex_lock(&backend->lock);
    gpuhal_status status = start_locked(backend);
    pthread_mutex_unlock(&backend->lock);
    return status;
}

/* A limit that a backend leaves at zero is no limit. */
static void fill_default_limits(gpuhal_device_info *info) {
    if (!info->max_bindings || info->max_bindings > GPUHAL_MAX_BINDINGS)
        info->max_bindings = GPUHAL_MAX_BINDINGS;
    if (!info->binding_alignment)
        info->binding_alignment = 1;
    if (!info->max_workgroup_threads)
        info->max_workgroup_threads = UINT32_MAX;
    for (int axis = 0; axis < 3; axis++) {
        if (!info->max_workgroup_size[axis])
            info->max_workgroup_size[axis] = UINT32_MAX;
        if (!info->max_workgroup_count[axis])
            info->max_workgroup_count[axis] = UINT32_MAX;
    }
}

gpuhal_status ghal_backend_describe(ghal_backend *backend, uint32_t index,
                                    gpuhal_device_info *info) {
    *info = (gpuhal_device_info){.usable = true,
                                 .memory_total = GPUHAL_UNKNOWN,
                                 .memory_available = GPUHAL_UNKNOWN,
                                 .max_shared_size = GPUHAL_UNKNOWN,
                                 .max_allocation_size = GPUHAL_UNKNOWN,
                                 .max_buffer_size = GPUHAL_UNKNOWN,
                                 .max_binding_size = GPUHAL_UNKNOWN};
    snprintf(info->id, sizeof info->id, "%s:%u", backend->name, index);
    memcpy(info->backend, backend->name, sizeof info->backend);
    GHAL_TRY(backend->desc.describe(backend->impl, index, info));
    fill_default_limits(info);
    ghal_trial_annotate(backend, index, info);
    if (backend->device.create_pinned)
        info->features |= GPUHAL_FEATURE_PINNED_MEMORY;
    if (backend->event.elapsed)
        info->features |= GPUHAL_FEATURE_TIMESTAMPS;
    return GPUHAL_OK;
}

gpuhal_status ghal_backend_query_memory(ghal_backend *backend, uint32_t index,
                                        uint64_t *available) {
    *available = GPUHAL_UNKNOWN;
    return backend->desc.query_memory ? backend->desc.query_memory(backend->impl, index, available)
                                      : GPUHAL_OK;
}
