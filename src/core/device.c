#include "core/device.h"

#include "core/driver.h"
#include "core/handles.h"
#include "core/probe.h"

static gpuhal_status open_guarded(gpuhal_device *device) {
    ghal_backend *backend = device->backend;
    ghal_driver_guard *guard;
    GHAL_TRY(ghal_driver_guard_for(backend, &guard));
    gpuhal_status status = backend->desc.open(backend->impl, device->index, &device->impl);
    ghal_driver_guard_end(guard);
    return status;
}

/* The driver's own memory is charged to a reservation, as buffers are. */
static gpuhal_status open_on_account(gpuhal_device *device) {
    const ghal_device_identity identity = ghal_device_identity_of(&device->info);
    GHAL_TRY(ghal_client_attach(&device->ledger_client, &device->context->account, &identity));
    ghal_charge_begin(&device->ledger_client, 0, device->info.driver_bytes, &device->driver_charge);
    gpuhal_status status = open_guarded(device);
    ghal_charge_end(&device->ledger_client, &device->driver_charge, status == GPUHAL_OK);
    if (status != GPUHAL_OK)
        ghal_client_detach(&device->ledger_client);
    return status;
}

static gpuhal_status create_device(ghal_backend *backend, uint32_t index, gpuhal_device **device) {
    gpuhal_device_info info;
    GHAL_TRY(ghal_backend_describe(backend, index, &info));
    if (!info.usable)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s is not usable: %s", info.id, info.note);
    gpuhal_device *made = gpuhal_host_allocate(backend->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->backend = backend;
    made->context = backend->context;
    made->index = index;
    made->info = info;
    made->portable_kernels_only = ghal_probe_bars_tuned(backend, index);
    gpuhal_status status = open_on_account(made);
    if (status != GPUHAL_OK) {
        gpuhal_host_free(backend->context, made);
        return GHAL_FAIL(status, "cannot open %s: %s", info.id, gpuhal_last_error());
    }
    if (ghal_backend_query_memory(backend, index, &made->info.memory_available) != GPUHAL_OK)
        made->info.memory_available = GPUHAL_UNKNOWN;
    atomic_init(&made->references, 1);
    pthread_mutex_init(&made->lock, NULL);
    pthread_mutex_init(&made->failure_lock, NULL);
    gpuhal_context_retain(made->context);
    made->next_open = backend->open_devices;
    backend->open_devices = made;
    gpuhal_log(made->context, GPUHAL_LOG_INFO, "opened %s (%s)", info.id, info.name);
    *device = made;
    return GPUHAL_OK;
}

gpuhal_device *ghal_device_find_open(const ghal_backend *backend, uint32_t index) {
    gpuhal_device *open = backend->open_devices;
    while (open && open->index != index)
        open = open->next_open;
    return open;
}

gpuhal_status ghal_device_open(ghal_backend *backend, uint32_t index, gpuhal_device **device) {
    pthread_mutex_lock(&backend->lock);
    gpuhal_device *open = ghal_device_find_open(backend, index);
    gpuhal_status status = open ? ghal_device_check(open) : create_device(backend, index, device);
    if (open && status == GPUHAL_OK) {
        gpuhal_device_retain(open);
        *device = open;
    }
    pthread_mutex_unlock(&backend->lock);
    return status;
}

gpuhal_device *gpuhal_device_retain(gpuhal_device *device) {
    if (device)
        atomic_fetch_add(&device->references, 1);
    return device;
}

static void close_device(gpuhal_device *device) {
    gpuhal_device **link = &device->backend->open_devices;
    while (*link != device)
        link = &(*link)->next_open;
    *link = device->next_open;
    ghal_thread_guard thread_guard; /* a driver may write its cache now */
    ghal_driver_enter(device->backend, &thread_guard);
    ghal_builtin_kernels_destroy(device);
    ghal_charge_refund(&device->ledger_client, &device->driver_charge);
    ghal_client_detach(&device->ledger_client);
    device->backend->device.close(device->impl);
    ghal_driver_leave(device->backend, &thread_guard);
    pthread_mutex_destroy(&device->lock);
    pthread_mutex_destroy(&device->failure_lock);
    gpuhal_host_free(device->context, device);
}

void gpuhal_device_release(gpuhal_device *device) {
    if (!device || ghal_is_inherited(device->context))
        return;
    ghal_backend *backend = device->backend;
    /* Under the lock, so that an open cannot find a device that is closing. */
    pthread_mutex_lock(&backend->lock);
    bool last = atomic_fetch_sub(&device->references, 1) == 1;
    if (last)
        close_device(device);
    pthread_mutex_unlock(&backend->lock);
    if (last)
        gpuhal_context_release(backend->context);
}

void ghal_device_mark_lost(gpuhal_device *device) {
    pthread_mutex_lock(&device->failure_lock);
    if (!device->lost) {
        gpuhal_fail(GPUHAL_ERROR_DEVICE_LOST, "%s is lost: %s", device->info.id,
                    gpuhal_last_error());
        ghal_failure_keep(&device->loss, GPUHAL_ERROR_DEVICE_LOST);
        device->lost = true;
    }
    pthread_mutex_unlock(&device->failure_lock);
}

const gpuhal_device_info *gpuhal_device_get_info(const gpuhal_device *device) {
    return device ? &device->info : NULL;
}

gpuhal_context *gpuhal_device_context(const gpuhal_device *device) {
    return device ? device->context : NULL;
}

gpuhal_status gpuhal_device_query_memory(gpuhal_device *device, uint64_t *available) {
    GHAL_REQUIRE_GIVEN(device);
    GHAL_REQUIRE_GIVEN(available);
    GHAL_TRY(ghal_device_check(device));
    ghal_reap(device, 0);
    return ghal_device_note(device,
                            ghal_backend_query_memory(device->backend, device->index, available));
}

uint64_t gpuhal_device_native(const gpuhal_device *device, gpuhal_native_kind kind) {
    if (!device || !device->backend->device.native || ghal_is_inherited(device->context))
        return 0;
    return device->backend->device.native(device->impl, kind);
}
