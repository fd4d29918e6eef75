#include "core/probe.h"

#include <stdio.h>
#include <string.h>

typedef struct ghal_probe_result {
    struct ghal_probe_result *next;
    uint32_t index;
    ghal_failure failure;
} ghal_probe_result;

static const ghal_probe_result *find_result(const ghal_backend *backend, uint32_t index) {
    const ghal_probe_result *result = backend->probe_results;
    while (result && result->index != index)
        result = result->next;
    return result;
}

static gpuhal_status probe_once(gpuhal_device *device) {
    ghal_backend *backend = device->backend;
    const ghal_probe_result *earlier = find_result(backend, device->index);
    if (earlier)
        return earlier->failure.status == GPUHAL_OK ? GPUHAL_OK
                                                    : ghal_failure_raise(&earlier->failure);
    ghal_probe_result *result = gpuhal_host_allocate(backend->context, sizeof *result);
    if (!result)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = backend->context->self_test(device);
    /* A shortage of memory may pass, and says nothing about the kernels. */
    if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY || status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY) {
        gpuhal_host_free(backend->context, result);
        return status;
    }
    if (status != GPUHAL_OK) {
        status = GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "it failed the known-answer check: %s",
                           gpuhal_last_error());
        ghal_failure_keep(&result->failure, status);
    }
    result->index = device->index;
    result->next = backend->probe_results;
    backend->probe_results = result;
    return status;
}

gpuhal_status ghal_probe_open(ghal_backend *backend, uint32_t index, gpuhal_device **device) {
    GHAL_TRY(ghal_device_open(backend, index, device));
    if (!(backend->desc.flags & GPUHAL_BACKEND_UNPROVEN))
        return GPUHAL_OK;
    pthread_mutex_lock(&backend->probe_lock);
    gpuhal_status status = probe_once(*device);
    pthread_mutex_unlock(&backend->probe_lock);
    if (status == GPUHAL_OK)
        return GPUHAL_OK;
    ghal_failure failure;
    ghal_failure_keep(&failure, GHAL_FAIL(status, "%s is not usable: %s", (*device)->info.id,
                                          gpuhal_last_error()));
    gpuhal_device_release(*device);
    *device = NULL;
    return ghal_failure_raise(&failure);
}

static void add_to_note(gpuhal_device_info *info, const char *text) {
    size_t used = strlen(info->note);
    snprintf(info->note + used, sizeof info->note - used, "%s%.200s", used ? "; " : "", text);
}

void ghal_probe_annotate(const ghal_backend *backend, uint32_t index, gpuhal_device_info *info) {
    if (!(backend->desc.flags & GPUHAL_BACKEND_UNPROVEN))
        return;
    const ghal_probe_result *result = find_result(backend, index);
    if (result && result->failure.status != GPUHAL_OK) {
        info->usable = false;
        info->note[0] = '\0';
        add_to_note(info, result->failure.message);
    }
    add_to_note(info, "this backend has not run on its own hardware");
}

void ghal_probe_forget(ghal_backend *backend) {
    for (ghal_probe_result *result = backend->probe_results, *next; result; result = next) {
        next = result->next;
        gpuhal_host_free(backend->context, result);
    }
}
