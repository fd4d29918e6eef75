/* What one context has reserved, and how its allocations draw on that. Each call also publishes
 * again what the ledger has lost. */
#ifndef GHAL_ACCOUNT_H
#define GHAL_ACCOUNT_H

#include "core/holdings.h"
#include "core/inheritance.h"

#include <pthread.h>

enum { GHAL_MAX_DRAWN = 4 };

typedef struct ghal_account {
    ghal_ledger ledger;
    pthread_mutex_t deciding; /* held through a turn, before `lock` */
    pthread_mutex_t lock;     /* the rest */
    ghal_inheritance inheritance;
    ghal_holdings holdings;
} ghal_account;

/* Deinitialise it even after a failure. */
gpuhal_status ghal_account_init(ghal_account *account, gpuhal_context *context,
                                const gpuhal_context_desc *desc);
void ghal_account_deinit(ghal_account *account);

/* These two bracket a decision, and keep out other threads' and processes'. */
void ghal_account_begin_turn(ghal_account *account, ghal_lease_folder *turn);
void ghal_account_end_turn(ghal_account *account, ghal_lease_folder *turn);

enum {
    GHAL_READ_STRICTLY = 1 << 0, /* fail if others' records cannot be read, instead of warning */
    GHAL_READ_MEMBERS = 1 << 1,  /* see ghal_ledger_read */
};

/* The records of this context and of the ledger that are in the place's pool. The caller frees
 * records->items even after a failure. */
gpuhal_status ghal_account_read(ghal_account *account, const ghal_place *place, uint32_t flags,
                                ghal_records *records);

/* Adds a reservation with the place, bytes, parent and label of `wanted`, whatever room there is.
 * `sum` is the record that includes it. With an owner, it fails unless others can see it. */
gpuhal_status ghal_account_hold(ghal_account *account, ghal_owned *owner, const ghal_record *wanted,
                                uint64_t *id, uint64_t *sum);
/* Returns how many of the owner's reservations it ended: that one, or all for an id of zero. */
size_t ghal_account_drop(ghal_account *account, ghal_owned *owner, uint64_t id);
gpuhal_status ghal_account_commit(ghal_account *account, ghal_owned *owner, uint64_t id,
                                  uint64_t bytes);
gpuhal_status ghal_account_pass_on(ghal_account *account, ghal_owned *owner, uint64_t id);
gpuhal_status ghal_fail_unheld(uint64_t id);

/* Checks a descriptor's `reservation`: zero, an inherited one, or one of the context's that is for
 * `device`, unless that is NULL. */
gpuhal_status ghal_account_check_reservation(ghal_account *account, const gpuhal_device *device,
                                             uint64_t id);

/* Opens a new device's tab. */
gpuhal_status ghal_account_attach(gpuhal_device *device);
void ghal_account_detach(gpuhal_device *device);

/* For draw.c: refreshes the ledger as far as it can, and lets go of `lock`. */
void ghal_account_unlock(ghal_account *account);

/* One allocation's share of each reservation. The rest of `size` is on the device's tab. */
typedef struct ghal_draw {
    uint64_t size;
    uint32_t count;
    struct {
        uint64_t id;
        uint64_t bytes;
    } parts[GHAL_MAX_DRAWN];
} ghal_draw;

/* What the driver takes for an allocation of `size`. */
uint64_t ghal_allocation_cost(const gpuhal_device_info *info, uint64_t size);

/* These two bracket an allocation. `preferred` is a reservation to draw on first, or zero. Returns
 * whether others will count on the driver's figure to show it. */
bool ghal_draw_begin(gpuhal_device *device, uint64_t preferred, uint64_t size, ghal_draw *draw);
void ghal_draw_end(gpuhal_device *device, const ghal_draw *draw, bool allocated);
/* Before the memory is freed. */
void ghal_draw_return(gpuhal_device *device, const ghal_draw *draw);
/* How much the device could draw now. */
uint64_t ghal_draw_limit(gpuhal_device *device);

#endif
