/* An open device. */
#ifndef GHAL_DEVICE_H
#define GHAL_DEVICE_H

#include "core/context.h"
#include "ledger/charge.h"

enum { GHAL_KERNEL_BUCKETS = 512 };

struct gpuhal_device {
    atomic_uint references;
    gpuhal_device *next_open;
    ghal_backend *backend;
    gpuhal_context *context;
    uint32_t index;
    void *impl;
    gpuhal_device_info info;
    bool portable_kernels_only; /* settled before any caller has the device */
    ghal_client ledger_client;
    ghal_charge driver_charge;

    pthread_mutex_t lock; /* `queues` and `retired`; taken before a queue's lock */
    gpuhal_queue *queues;
    struct ghal_object *_Atomic retired; /* oldest first */
    struct ghal_object *last_retired;

    pthread_mutex_t failure_lock; /* `loss`, and each queue's `unreported`; taken last */
    atomic_bool lost;
    ghal_failure loss;

    /* The ops' kernels, made on first use. They hold no reference to the device. */
    gpuhal_kernel *_Atomic builtin_kernels[GHAL_KERNEL_BUCKETS];
};

gpuhal_status ghal_device_open(ghal_backend *backend, uint32_t index, gpuhal_device **device);
/* NULL if it is not open. Needs the backend's lock. */
gpuhal_device *ghal_device_find_open(const ghal_backend *backend, uint32_t index);

void ghal_device_mark_lost(gpuhal_device *device);

static inline gpuhal_status ghal_device_check(const gpuhal_device *device) {
    GHAL_TRY(ghal_context_check(device->context));
    return atomic_load_explicit(&device->lost, memory_order_acquire)
               ? ghal_failure_raise(&device->loss)
               : GPUHAL_OK;
}

/* Checks the `reservation` of a descriptor that allocates on the device. */
static inline gpuhal_status ghal_device_check_reservation(const gpuhal_device *device,
                                                          uint64_t id) {
    const ghal_client *client = &device->ledger_client;
    return ghal_account_check_reservation(client->account, ghal_client_device(client), id);
}

/* Every status from a backend passes through here, so that a loss is remembered. */
static inline gpuhal_status ghal_device_note(gpuhal_device *device, gpuhal_status status) {
    if (status == GPUHAL_ERROR_DEVICE_LOST)
        ghal_device_mark_lost(device);
    return status;
}

#endif
