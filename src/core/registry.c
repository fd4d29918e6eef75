/* A context's backends: registering them, and finding them by name. */
#include "core/context.h"

#include "core/driver.h"
#include "core/probe.h"
#include "platform/descriptor.h"
#include "platform/numbers.h"

#include <stdio.h>
#include <string.h>

#define REQUIRE_SLOT(slot) \
    GHAL_REQUIRE(backend->slot, "backend '%s' lacks the required slot " #slot, backend->name)

static gpuhal_status check_slots(const ghal_backend *backend) {
    REQUIRE_SLOT(desc.start);
    REQUIRE_SLOT(desc.stop);
    REQUIRE_SLOT(desc.describe);
    REQUIRE_SLOT(desc.open);
    REQUIRE_SLOT(device.close);
    REQUIRE_SLOT(device.create_buffer);
    REQUIRE_SLOT(device.create_kernel);
    REQUIRE_SLOT(device.create_queue);
    REQUIRE_SLOT(device.create_event);
    REQUIRE_SLOT(buffer.destroy);
    REQUIRE_SLOT(kernel.destroy);
    REQUIRE_SLOT(queue.destroy);
    REQUIRE_SLOT(queue.run);
    REQUIRE_SLOT(queue.record);
    REQUIRE_SLOT(queue.wait);
    REQUIRE_SLOT(queue.finish);
    REQUIRE_SLOT(event.destroy);
    REQUIRE_SLOT(event.wait);
    if (backend->device.create_pinned)
        REQUIRE_SLOT(device.destroy_pinned);
    if (backend->device.bake_list) {
        REQUIRE_SLOT(device.destroy_list);
        REQUIRE_SLOT(queue.run_list);
    }
    return GPUHAL_OK;
}

static gpuhal_status copy_name(char *target, size_t size, const char *name) {
    size_t length = strlen(name);
    GHAL_REQUIRE(length && length < size &&
                     strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == length,
                 "a backend's name is 1 to 31 of a-z, 0-9 and _, not '%s'", name);
    memcpy(target, name, length + 1);
    return GPUHAL_OK;
}

static gpuhal_status copy_backend(ghal_backend *backend, const gpuhal_backend_desc *desc) {
    const char *caller = "gpuhal_backend_register";
    GHAL_TRY(ghal_read_descriptor(&backend->desc, sizeof backend->desc, desc, caller));
    const gpuhal_backend_desc *d = &backend->desc;
    GHAL_TRY(copy_name(backend->name, sizeof backend->name, d->name ? d->name : ""));
    if (d->alias)
        GHAL_TRY(copy_name(backend->alias, sizeof backend->alias, d->alias));
    GHAL_REQUIRE_FLAGS(d->flags, GPUHAL_BACKEND_UNPROVEN | GPUHAL_BACKEND_DRIVER);
    if (d->absence) {
        backend->absence.status = GPUHAL_ERROR_UNAVAILABLE;
        snprintf(backend->absence.message, sizeof backend->absence.message, "%s is unavailable: %s",
                 d->name, d->absence);
        return GPUHAL_OK;
    }
    GHAL_TRY(ghal_read_descriptor(&backend->device, sizeof backend->device, d->device, caller));
    GHAL_TRY(ghal_read_descriptor(&backend->buffer, sizeof backend->buffer, d->buffer, caller));
    GHAL_TRY(ghal_read_descriptor(&backend->kernel, sizeof backend->kernel, d->kernel, caller));
    GHAL_TRY(ghal_read_descriptor(&backend->queue, sizeof backend->queue, d->queue, caller));
    GHAL_TRY(ghal_read_descriptor(&backend->event, sizeof backend->event, d->event, caller));
    return check_slots(backend);
}

/* Not tolower, by which "I" is not "i" in a Turkish locale. */
static int lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* In any case. */
static bool is_spelt(const char *known, const char *name, size_t length) {
    size_t same = 0;
    while (same < length && known[same] && lower_case(known[same]) == lower_case(name[same]))
        same++;
    return length && same == length && !known[same];
}

static ghal_backend *find_by_name(gpuhal_context *context, const char *name, size_t length) {
    ghal_backend *backend = context->backends;
    while (backend && !is_spelt(backend->name, name, length) &&
           !is_spelt(backend->alias, name, length))
        backend = backend->next;
    return backend;
}

static gpuhal_status insert(gpuhal_context *context, ghal_backend *backend) {
    GHAL_REQUIRE(!find_by_name(context, backend->name, strlen(backend->name)),
                 "a backend named '%s' is already registered", backend->name);
    GHAL_REQUIRE(!find_by_name(context, backend->alias, strlen(backend->alias)),
                 "a backend named '%s' is already registered", backend->alias);
    backend->context = context;
    pthread_mutex_init(&backend->probe_lock, NULL);
    pthread_mutex_init(&backend->lock, NULL);
    ghal_backend *_Atomic *link = &context->backends;
    for (ghal_backend *at; (at = *link) && at->desc.priority >= backend->desc.priority;)
        link = &at->next;
    backend->next = *link;
    *link = backend;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_backend_register(gpuhal_context *context, const gpuhal_backend_desc *desc) {
    GHAL_REQUIRE_GIVEN(context);
    GHAL_REQUIRE_GIVEN(desc);
    GHAL_TRY(ghal_context_check(context));
    ghal_backend *backend = gpuhal_host_allocate(context, sizeof *backend);
    if (!backend)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = copy_backend(backend, desc);
    if (status == GPUHAL_OK) {
        pthread_mutex_lock(&context->registry_lock);
        status = insert(context, backend);
        pthread_mutex_unlock(&context->registry_lock);
    }
    if (status != GPUHAL_OK)
        gpuhal_host_free(context, backend);
    return status;
}

void ghal_backend_destroy(ghal_backend *backend) {
    if (backend->started) {
        ghal_thread_guard thread_guard;
        ghal_driver_enter(backend, &thread_guard);
        backend->desc.stop(backend->impl);
        ghal_driver_leave(backend, &thread_guard);
    }
    if (backend->desc.release)
        backend->desc.release(backend->desc.user);
    ghal_probe_forget(backend);
    pthread_mutex_destroy(&backend->probe_lock);
    pthread_mutex_destroy(&backend->lock);
    gpuhal_host_free(backend->context, backend);
}

gpuhal_status ghal_backend_find(gpuhal_context *context, const char *name, size_t length,
                                ghal_backend **backend) {
    *backend = find_by_name(context, name, length);
    if (*backend)
        return GPUHAL_OK;
    char known[512] = "";
    for (ghal_backend *at = context->backends; at; at = at->next) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", at->name);
    }
    return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "no backend is named '%.*s'; there are: %s",
                     (int)ghal_min(length, 64), name, *known ? known : "none");
}

bool ghal_name_is_within(gpuhal_context *context, const char *name, const char *backend) {
    size_t length = strcspn(name, ":");
    const ghal_backend *found = find_by_name(context, name, length);
    return found ? found == find_by_name(context, backend, strlen(backend))
                 : is_spelt(backend, name, length);
}

const char *gpuhal_context_backend_name(gpuhal_context *context, uint32_t index) {
    ghal_backend *backend = context ? context->backends : NULL;
    for (; backend && index; index--)
        backend = backend->next;
    return backend ? backend->name : NULL;
}

gpuhal_status gpuhal_context_probe_backend(gpuhal_context *context, const char *name) {
    GHAL_REQUIRE_GIVEN(context);
    GHAL_REQUIRE_GIVEN(name);
    GHAL_TRY(ghal_context_check(context));
    ghal_backend *backend;
    GHAL_TRY(ghal_backend_find(context, name, strlen(name), &backend));
    return ghal_backend_start(backend);
}

bool gpuhal_context_backend_is_unproven(gpuhal_context *context, const char *name) {
    const ghal_backend *backend =
        context && name ? find_by_name(context, name, strlen(name)) : NULL;
    return backend && backend->desc.flags & GPUHAL_BACKEND_UNPROVEN;
}
