#include "backends/level_zero/objects.h"

#include "platform/error.h"

enum { BLOCK_SIGNALS = 64 };

typedef struct zero_signal_block {
    struct zero_signal_block *next;
    ze_event_pool_handle_t pool;
    void *timestamps;
    zero_signal signals[BLOCK_SIGNALS];
} block;

static void destroy_block(const zero_device *device, block *doomed) {
    const zero_driver *driver = device->driver;
    for (int i = 0; i < BLOCK_SIGNALS; i++)
        if (doomed->signals[i].handle)
            driver->zeEventDestroy(doomed->signals[i].handle);
    if (doomed->pool)
        driver->zeEventPoolDestroy(doomed->pool);
    if (doomed->timestamps)
        driver->zeMemFree(device->handle, doomed->timestamps);
    gpuhal_host_free(device->context, doomed);
}

static gpuhal_status fill_block(zero_device *device, block *made) {
    ze_event_pool_desc_t pool = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                 .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                 .count = BLOCK_SIGNALS};
    ze_device_handle_t handle = device->adapter->handle;
    GHAL_TRY(ZERO_CALL(device->driver, zeEventPoolCreate, device->handle, &pool, 1, &handle,
                       &made->pool));
    void *memory;
    GHAL_TRY(ghal_zero_create_pinned(device, BLOCK_SIGNALS * sizeof(uint64_t), &made->timestamps,
                                     &memory));
    for (uint32_t i = 0; i < BLOCK_SIGNALS; i++) {
        /* The host's scope makes the work before a signal visible everywhere. */
        ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                 .index = i,
                                 .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                 .wait = ZE_EVENT_SCOPE_FLAG_HOST};
        zero_signal *signal = &made->signals[i];
        GHAL_TRY(ZERO_CALL(device->driver, zeEventCreate, made->pool, &event, &signal->handle));
        signal->timestamp = (uint64_t *)memory + i;
        signal->next = i ? signal - 1 : NULL;
    }
    return GPUHAL_OK;
}

static gpuhal_status add_block(zero_device *device) {
    block *made = gpuhal_host_allocate(device->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = fill_block(device, made);
    if (status != GPUHAL_OK) {
        destroy_block(device, made);
        return status;
    }
    made->next = device->signals.blocks;
    device->signals.blocks = made;
    device->signals.fresh = &made->signals[BLOCK_SIGNALS - 1];
    return GPUHAL_OK;
}

static bool reset_if_spent(const zero_driver *driver, const zero_signal *signal) {
    if (signal->holders)
        return false;
    return !signal->queued ||
           (driver->zeEventHostSynchronize(signal->handle, 0) == ZE_RESULT_SUCCESS &&
            driver->zeEventHostReset(signal->handle) == ZE_RESULT_SUCCESS);
}

/* Newest first, so that one pass frees a wait and then the signal that it held. The next pass
 * waits for as many takes as this one left signals, which keeps the cost of a take constant. */
static void reclaim(zero_device *device) {
    zero_signals *signals = &device->signals;
    for (zero_signal **link = &signals->taken, *signal; (signal = *link);) {
        if (!reset_if_spent(device->driver, signal)) {
            link = &signal->next;
            signals->takes_until_reclaim++;
            continue;
        }
        zero_drop(signal->awaited);
        *link = signal->next;
        signal->next = signals->fresh;
        signals->fresh = signal;
    }
}

gpuhal_status ghal_zero_take_signal(zero_device *device, zero_signal **signal) {
    zero_signals *signals = &device->signals;
    pthread_mutex_lock(&signals->lock);
    if (signals->takes_until_reclaim)
        signals->takes_until_reclaim--;
    else if (!signals->fresh)
        reclaim(device);
    gpuhal_status status = signals->fresh ? GPUHAL_OK : add_block(device);
    if (status == GPUHAL_OK) {
        zero_signal *taken = signals->fresh;
        signals->fresh = taken->next;
        taken->next = signals->taken;
        signals->taken = taken;
        taken->holders = 1;
        taken->queued = false;
        taken->awaited = NULL;
        *signal = taken;
    }
    pthread_mutex_unlock(&signals->lock);
    return status;
}

void ghal_zero_signals_init(zero_device *device) {
    pthread_mutex_init(&device->signals.lock, NULL);
}

void ghal_zero_signals_deinit(zero_device *device) {
    for (block *at = device->signals.blocks, *next; at; at = next) {
        next = at->next;
        destroy_block(device, at);
    }
    pthread_mutex_destroy(&device->signals.lock);
}
