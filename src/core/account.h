/* What one context has reserved, and how its allocations draw on that. */
#ifndef GHAL_ACCOUNT_H
#define GHAL_ACCOUNT_H

#include "core/ledger.h"

#include <pthread.h>

enum { GHAL_MAX_INHERITED = 32, GHAL_MAX_DRAWN = 4 };

/* A reservation, or an open device's tab: a record of zero bytes, for the allocations that no
 * reservation covers. A tab is in the ledger only if it has an inherited reservation to draw on. */
typedef struct ghal_holding {
    struct ghal_holding *next;
    ghal_record record;
    ghal_lease lease;
    const void *owner;     /* an allocator; NULL for a load's own, which only that load draws on */
    gpuhal_device *drawer; /* whose allocations are on it; for a tab, always its device */
    uint64_t committed;
} ghal_holding;

typedef struct ghal_account {
    ghal_ledger ledger;
    uint64_t inherited[GHAL_MAX_INHERITED]; /* the innermost last */
    uint32_t inherited_count;

    pthread_mutex_t deciding; /* held through a claim, before `lock` */
    pthread_mutex_t lock;     /* the rest */
    ghal_holding *holdings;   /* oldest first */
    uint64_t id_state;
} ghal_account;

/* Deinitialise it even after a failure. */
gpuhal_status ghal_account_init(ghal_account *account, gpuhal_context *context,
                                const gpuhal_context_desc *desc);
void ghal_account_deinit(ghal_account *account);

/* The records of this context and of the ledger that are in the place's pool. The caller frees
 * records->items even after a failure. */
gpuhal_status ghal_account_read(ghal_account *account, const ghal_place *place,
                                ghal_records *records);
/* The one among them that was passed on to this process, or NULL. */
const ghal_record *ghal_account_find_parent(const ghal_account *account,
                                            const ghal_records *records);

/* Adds a reservation with the place, bytes, parent and label of `wanted`, and checks nothing. */
gpuhal_status ghal_account_hold(ghal_account *account, const void *owner, const ghal_record *wanted,
                                uint64_t *id);
/* Returns how many of the owner's reservations it ended: that one, or all for an id of zero. */
size_t ghal_account_drop(ghal_account *account, const void *owner, uint64_t id);
gpuhal_status ghal_account_commit(ghal_account *account, const void *owner, uint64_t id,
                                  uint64_t bytes);
gpuhal_status ghal_account_pass_on(ghal_account *account, const void *owner, uint64_t id);
gpuhal_status ghal_fail_unheld(uint64_t id);

/* Opens a new device's tab. */
gpuhal_status ghal_account_attach(gpuhal_device *device);
void ghal_account_detach(gpuhal_device *device);

/* For draw.c, with `lock` held. */
ghal_holding *ghal_account_find(const ghal_account *account, uint64_t id);

static inline uint64_t ghal_record_used(const ghal_record *record) {
    const ghal_usage *usage = &record->usage;
    return usage->taken > usage->returned ? usage->taken - usage->returned : 0;
}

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
