/* An account's reservations: found by their ids, added up in entries, and kept in the ledger. The
 * cost of a call, and the descriptors in use, go with the entries and not with the reservations.
 * Nothing here locks. */
#ifndef GHAL_RESERVATIONS_H
#define GHAL_RESERVATIONS_H

#include "ledger/ledger.h"

/* An allocator's reservations. */
typedef struct ghal_reservation_owner {
    struct ghal_reservation *newest;
} ghal_reservation_owner;

/* Each client also has one of zero bytes, which counts its untracked usage: the allocations that no
 * other reservation covers. */
typedef struct ghal_reservation {
    ghal_record record;
    ghal_reservation_owner *owner; /* NULL for a load's own, which serves only that load */
    struct ghal_client *client;    /* whose allocations are charged to it, if any */
    uint64_t committed;

    struct ghal_entry *entry;
    size_t slot; /* in a sum's lease; otherwise zero */
    struct ghal_reservation *next_in_bucket;
    struct ghal_reservation *older; /* among its owner's */
    struct ghal_reservation *newer;
    bool is_open; /* an allocator's, with bytes left, and so in its entry's list */
    struct ghal_reservation *next_open;
    struct ghal_reservation *previous_open;
} ghal_reservation;

typedef struct ghal_slot {
    ghal_reservation *member; /* NULL if it is free */
    size_t next_free;
} ghal_slot;

/* What others see: the sum of the reservations that have one device and parent; or one that was
 * passed on; or a client's untracked usage, which is in the ledger only if it has a parent to be
 * charged to. */
typedef struct ghal_entry {
    struct ghal_entry *next;
    ghal_lease_kind kind;
    ghal_record record;
    size_t reservation_count;
    ghal_reservation *first_open;
    ghal_reservation *last_open;

    ghal_lease lease;
    bool is_stale;    /* a write failed */
    ghal_slot *slots; /* a sum's, numbered from 1 as in its lease */
    size_t slot_capacity;
    size_t last_slot;
    size_t first_free; /* or zero */
} ghal_entry;

typedef struct ghal_reservations {
    ghal_ledger *ledger;
    ghal_entry *entries; /* oldest first */
    ghal_reservation **buckets;
    size_t bucket_count; /* zero, or a power of two */
    size_t count;
    uint64_t id_state;
} ghal_reservations;

/* Gives it an id, and keeps it by its address. Others may not see it before the next refresh. */
gpuhal_status ghal_reservations_add(ghal_reservations *reservations, ghal_reservation *reservation);
void ghal_reservations_remove(ghal_reservations *reservations, ghal_reservation *reservation);
/* Once they are all removed. */
void ghal_reservations_deinit(ghal_reservations *reservations);

/* NULL if there is none. */
ghal_reservation *ghal_reservations_find(const ghal_reservations *reservations, uint64_t id);

/* Adds to its usage. `pending` may wrap round, to take away. */
void ghal_reservation_count(ghal_reservation *reservation, ghal_usage change);
/* What is neither allocated nor being allocated. */
uint64_t ghal_reservation_left(const ghal_reservation *reservation);

/* Moves a reservation to a lease of its own, which outlasts an exec, or changes nothing. */
gpuhal_status ghal_reservations_pass_on(ghal_reservations *reservations,
                                        ghal_reservation *reservation);

/* Publishes each entry that the ledger lacks, or has out of date. */
gpuhal_status ghal_reservations_refresh(ghal_reservations *reservations);

#endif
