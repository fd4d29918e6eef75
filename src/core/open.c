/* Choosing the device that an id, a backend's name or nothing stands for. */
#include "core/enumeration.h"

#include "core/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gpuhal_status open_enumerated(const ghal_enumeration *enumeration, uint32_t index,
                                     gpuhal_device **device) {
    const gpuhal_device_info *info = &enumeration->infos[index];
    if (!info->usable)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s is not usable: %s", info->id, info->note);
    return ghal_probe_open(enumeration->backend, index, device);
}

static gpuhal_status open_first_choice(const ghal_enumeration *enumeration,
                                       gpuhal_device **device) {
    ghal_failure last;
    ghal_failure_keep(&last, GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND,
                                       "%s has no device that is used unless named by its id",
                                       enumeration->backend->name));
    for (ghal_enumeration_cursor at = {.enumeration = enumeration}; ghal_enumeration_next(&at);) {
        if (at.info->kind == GPUHAL_DEVICE_SOFTWARE)
            continue;
        gpuhal_status status = open_enumerated(enumeration, at.index, device);
        if (status == GPUHAL_OK || status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
            return status;
        ghal_failure_keep(&last, status);
        gpuhal_log(enumeration->backend->context,
                   at.info->usable ? GPUHAL_LOG_WARNING : GPUHAL_LOG_INFO, "passing over %s: %s",
                   at.info->id, last.message);
    }
    return ghal_failure_raise(&last);
}

static gpuhal_status open_best_of(ghal_backend *backend, gpuhal_device **device) {
    ghal_enumeration enumeration;
    gpuhal_status status = ghal_enumerate_visible(backend, &enumeration);
    if (status == GPUHAL_OK)
        status = open_first_choice(&enumeration, device);
    ghal_enumeration_free(&enumeration);
    return status;
}

static gpuhal_status open_numbered(ghal_backend *backend, uint32_t index, gpuhal_device **device) {
    ghal_enumeration enumeration;
    gpuhal_status status = ghal_enumerate_visible(backend, &enumeration);
    if (status == GPUHAL_OK)
        status = open_enumerated(&enumeration, index, device);
    ghal_enumeration_free(&enumeration);
    return status;
}

static gpuhal_status open_best(gpuhal_context *context, gpuhal_device **device) {
    char reasons[GHAL_MESSAGE_SIZE] = "";
    for (ghal_backend *backend = context->backends; backend; backend = backend->next) {
        gpuhal_status status = ghal_backend_check_default(backend);
        if (status == GPUHAL_OK)
            status = open_best_of(backend, device);
        if (status == GPUHAL_OK || status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
            return status;
        gpuhal_log(context, GPUHAL_LOG_INFO, "falling back from %s: %s", backend->name,
                   gpuhal_last_error());
        size_t used = strlen(reasons);
        snprintf(reasons + used, sizeof reasons - used, "; %s", gpuhal_last_error());
    }
    return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "no device can be opened%s", reasons);
}

gpuhal_status gpuhal_device_open(gpuhal_context *context, const char *id, gpuhal_device **device) {
    GHAL_REQUIRE_GIVEN(device);
    *device = NULL;
    GHAL_REQUIRE_GIVEN(context);
    GHAL_TRY(ghal_context_check(context));
    if (!id)
        return open_best(context, device);

    size_t length = strcspn(id, ":");
    ghal_backend *backend;
    GHAL_TRY(ghal_backend_find(context, id, length, &backend));
    if (!id[length])
        return open_best_of(backend, device);

    const char *digits = id + length + 1;
    GHAL_REQUIRE(*digits && strspn(digits, "0123456789") == strlen(digits),
                 "'%s' is not a device id such as %s:0", id, backend->name);
    GHAL_TRY(ghal_backend_start(backend));
    unsigned long long index = strtoull(digits, NULL, 10);
    if (index >= backend->device_count)
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "there is no device %s: %s has %u", id,
                         backend->name, backend->device_count);
    return open_numbered(backend, (uint32_t)index, device);
}
