/* Moves bytes from "reserved" to "allocated" and back as a client takes and frees memory. */
#ifndef GHAL_CHARGE_H
#define GHAL_CHARGE_H

#include "ledger/account.h"

enum { GHAL_MAX_CHARGE_PARTS = 4 };

/* One allocation's share of each reservation. The rest of `size` is untracked usage. */
typedef struct ghal_charge {
    uint64_t size;
    uint32_t count;
    struct {
        uint64_t id;
        uint64_t bytes;
    } parts[GHAL_MAX_CHARGE_PARTS];
} ghal_charge;

/* What the driver takes for an allocation of `size`. */
uint64_t ghal_allocation_cost(const gpuhal_device_info *info, uint64_t size);

/* These two bracket an allocation. `preferred` is a reservation to charge first, or zero. Returns
 * whether others will count on the driver's figure to show it. */
bool ghal_charge_begin(ghal_client *client, uint64_t preferred, uint64_t size, ghal_charge *charge);
void ghal_charge_end(ghal_client *client, const ghal_charge *charge, bool allocated);
/* Before the memory is freed. */
void ghal_charge_refund(ghal_client *client, const ghal_charge *charge);
/* How much the client could charge to reservations now. */
uint64_t ghal_charge_limit(ghal_client *client);

#endif
