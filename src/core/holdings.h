/* A context's holdings: found by their ids, added up in entries, and kept in the ledger. The cost
 * of a call, and the descriptors in use, go with the entries and not with the holdings. Nothing
 * here locks. */
#ifndef GHAL_HOLDINGS_H
#define GHAL_HOLDINGS_H

#include "core/ledger.h"

/* An allocator's reservations. */
typedef struct ghal_owned {
    struct ghal_holding *newest;
} ghal_owned;

/* A reservation, or an open device's tab: a record of zero bytes, for the allocations that no
 * reservation covers. */
typedef struct ghal_holding {
    ghal_record record;
    ghal_owned *owner;     /* NULL for a load's own, which only that load draws on */
    gpuhal_device *drawer; /* whose allocations are on it; for a tab, always its device */
    uint64_t committed;

    struct ghal_entry *entry;
    size_t slot; /* in a sum's lease; otherwise zero */
    struct ghal_holding *next_in_bucket;
    struct ghal_holding *older; /* among its owner's */
    struct ghal_holding *newer;
    bool is_open; /* an allocator's, with room left, and so in its entry's list */
    struct ghal_holding *next_open;
    struct ghal_holding *previous_open;
} ghal_holding;

typedef struct ghal_slot {
    ghal_holding *member; /* NULL if it is free */
    size_t next_free;
} ghal_slot;

/* What others see: the sum of the reservations that have one place and parent, or alone, a tab or a
 * reservation that was passed on. A tab is in the ledger only if it has a parent to draw on. */
typedef struct ghal_entry {
    struct ghal_entry *next;
    ghal_lease_kind kind;
    ghal_record record;
    size_t holding_count;
    ghal_holding *first_open;
    ghal_holding *last_open;

    ghal_lease lease;
    bool is_stale;    /* a write failed */
    ghal_slot *slots; /* a sum's, numbered from 1 as in its lease */
    size_t slot_capacity;
    size_t last_slot;
    size_t first_free; /* or zero */
} ghal_entry;

typedef struct ghal_holdings {
    ghal_ledger *ledger;
    ghal_entry *entries; /* oldest first */
    ghal_holding **buckets;
    size_t bucket_count; /* zero, or a power of two */
    size_t count;
    uint64_t id_state;
} ghal_holdings;

/* Gives it an id, and keeps it by its address. Others may not see it before the next refresh. */
gpuhal_status ghal_holdings_add(ghal_holdings *holdings, ghal_holding *holding);
void ghal_holdings_remove(ghal_holdings *holdings, ghal_holding *holding);
/* Once they are all removed. */
void ghal_holdings_deinit(ghal_holdings *holdings);

/* NULL if there is none. */
ghal_holding *ghal_holdings_find(const ghal_holdings *holdings, uint64_t id);

/* Adds to its usage. `pending` may wrap round, to take away. */
void ghal_holding_count(ghal_holding *holding, ghal_usage change);
/* What is neither allocated nor being allocated. */
uint64_t ghal_holding_room(const ghal_holding *holding);

/* Moves a reservation to a lease of its own, which outlasts an exec, or changes nothing. */
gpuhal_status ghal_holdings_pass_on(ghal_holdings *holdings, ghal_holding *holding);

/* Publishes each entry that the ledger lacks, or has out of date. */
gpuhal_status ghal_holdings_refresh(ghal_holdings *holdings);

#endif
