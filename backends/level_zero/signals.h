/* Level Zero's events fire once, and must not be reset while a command may still use them. So each
 * recording takes a fresh one, a signal, which is reused only when it has fired and nothing holds
 * it. Everything here is thread-safe. */
#ifndef GHAL_LEVEL_ZERO_SIGNALS_H
#define GHAL_LEVEL_ZERO_SIGNALS_H

#include "backends/level_zero/driver.h"

#include <pthread.h>
#include <stdatomic.h>

struct zero_device;

typedef struct zero_signal {
    struct zero_signal *next;
    ze_event_handle_t handle;
    uint64_t *timestamp; /* host memory that the device can write */
    atomic_uint holders;
    bool queued;                 /* a command will fire it */
    struct zero_signal *awaited; /* held until this one fires */
} zero_signal;

typedef struct zero_signals {
    pthread_mutex_t lock;
    struct zero_signal_block *blocks;
    zero_signal *fresh;
    zero_signal *taken;
    uint64_t takes_until_reclaim;
} zero_signals;

void ghal_zero_signals_init(struct zero_device *device);
/* All work has ended. */
void ghal_zero_signals_deinit(struct zero_device *device);

/* The caller is its one holder, and sets `queued` and `awaited` before dropping it. */
gpuhal_status ghal_zero_take_signal(struct zero_device *device, zero_signal **signal);

static inline zero_signal *zero_hold(zero_signal *signal) {
    if (signal)
        atomic_fetch_add(&signal->holders, 1);
    return signal;
}

static inline void zero_drop(zero_signal *signal) {
    if (signal)
        atomic_fetch_sub(&signal->holders, 1);
}

#endif
