#include "ledger/reservations.h"

#include "platform/amounts.h"
#include "platform/clock.h"
#include "platform/hash.h"
#include "platform/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { FEWEST_BUCKETS = 16 };

/* ---- By id ---- */

/* 53 bits, which JSON's readers keep whole. */
static uint64_t next_id(ghal_reservations *reservations) {
    ghal_process self = reservations->ledger->self;
    char seed[128];
    snprintf(seed, sizeof seed, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %p",
             reservations->id_state, ghal_now(), self.id, self.space, (void *)reservations);
    reservations->id_state = ghal_hash(seed, strlen(seed));
    return (reservations->id_state >> 11) + 1;
}

static size_t bucket_of(const ghal_reservations *reservations, uint64_t id) {
    return (size_t)id & (reservations->bucket_count - 1);
}

static void put_in_bucket(ghal_reservations *reservations, ghal_reservation *reservation) {
    ghal_reservation **bucket =
        &reservations->buckets[bucket_of(reservations, reservation->record.id)];
    reservation->next_in_bucket = *bucket;
    *bucket = reservation;
}

static gpuhal_status grow_buckets(ghal_reservations *reservations) {
    if (reservations->count < reservations->bucket_count)
        return GPUHAL_OK;
    const ghal_reservations old = *reservations;
    size_t count = ghal_max(2 * old.bucket_count, FEWEST_BUCKETS);
    ghal_reservation **buckets =
        ghal_allocate_zeroed(old.ledger->hooks.allocator, count, sizeof *buckets);
    if (!buckets)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    reservations->buckets = buckets;
    reservations->bucket_count = count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (ghal_reservation *at = old.buckets[i], *next; at; at = next) {
            next = at->next_in_bucket;
            put_in_bucket(reservations, at);
        }
    }
    ghal_free(old.ledger->hooks.allocator, old.buckets);
    return GPUHAL_OK;
}

ghal_reservation *ghal_reservations_find(const ghal_reservations *reservations, uint64_t id) {
    ghal_reservation *at =
        reservations->count ? reservations->buckets[bucket_of(reservations, id)] : NULL;
    while (at && at->record.id != id)
        at = at->next_in_bucket;
    return at;
}

/* ---- By owner ---- */

static void give_to_owner(ghal_reservation *reservation) {
    reservation->older = reservation->owner->newest;
    if (reservation->older)
        reservation->older->newer = reservation;
    reservation->owner->newest = reservation;
}

static void take_from_owner(const ghal_reservation *reservation) {
    *(reservation->newer ? &reservation->newer->older : &reservation->owner->newest) =
        reservation->older;
    if (reservation->older)
        reservation->older->newer = reservation->newer;
}

/* ---- In the ledger ---- */

/* A failure is for the next refresh to mend or report. */
static void write_slot(ghal_entry *entry, size_t slot, const ghal_record *record) {
    if (!entry->lease.is_open)
        return;
    ghal_failure earlier;
    ghal_failure_keep(&earlier, GPUHAL_OK);
    entry->is_stale |= ghal_ledger_write(&entry->lease, slot, record) != GPUHAL_OK;
    ghal_failure_raise(&earlier);
}

/* Heirs keep the file open, and would publish it again if it still showed bytes. */
static void withdraw(ghal_entry *entry) {
    if (entry->kind == GHAL_LEASE_PASSED_ON) {
        ghal_record ended = entry->record;
        ended.bytes = 0;
        write_slot(entry, 0, &ended);
    }
    ghal_ledger_withdraw(&entry->lease);
}

static gpuhal_status write_all(ghal_entry *entry) {
    GHAL_TRY(ghal_ledger_write(&entry->lease, 0, &entry->record));
    for (size_t i = 1; i <= entry->last_slot; i++) {
        const ghal_reservation *member = entry->slots[i].member;
        GHAL_TRY(ghal_ledger_write(&entry->lease, i, member ? &member->record : NULL));
    }
    return GPUHAL_OK;
}

static gpuhal_status refresh(const ghal_reservations *reservations, ghal_entry *entry) {
    if (!ghal_lease_is_in_place(&entry->lease)) {
        withdraw(entry);
        GHAL_TRY(
            ghal_ledger_publish(reservations->ledger, &entry->record, entry->kind, &entry->lease));
        entry->is_stale = entry->kind == GHAL_LEASE_SUM;
    }
    if (entry->is_stale)
        GHAL_TRY(write_all(entry));
    entry->is_stale = false;
    return GPUHAL_OK;
}

gpuhal_status ghal_reservations_refresh(ghal_reservations *reservations) {
    gpuhal_status status = GPUHAL_OK;
    for (ghal_entry *at = reservations->entries; at && !reservations->ledger->is_off; at = at->next)
        if ((at->record.bytes || at->record.parent) && refresh(reservations, at) != GPUHAL_OK)
            status = GPUHAL_ERROR_IO;
    return status;
}

/* ---- Adding up ---- */

/* Its part of its entry's bytes. One that is overspent must not use up the others' bytes. */
static uint64_t extent(const ghal_record *record) {
    return record->bytes ? ghal_max(record->bytes, ghal_record_used(record)) : 0;
}

static void add_usage(ghal_usage *usage, ghal_usage change) {
    usage->taken += change.taken;
    usage->returned += change.returned;
    usage->pending += change.pending;
}

uint64_t ghal_reservation_left(const ghal_reservation *reservation) {
    const ghal_record *record = &reservation->record;
    return ghal_less(record->bytes, ghal_record_used(record) + record->usage.pending);
}

static void set_open(ghal_reservation *reservation, bool is_open) {
    ghal_entry *entry = reservation->entry;
    if (reservation->is_open == is_open)
        return;
    reservation->is_open = is_open;
    if (is_open) {
        reservation->previous_open = entry->last_open;
        reservation->next_open = NULL;
    }
    ghal_reservation *previous = reservation->previous_open;
    ghal_reservation *next = reservation->next_open;
    *(previous ? &previous->next_open : &entry->first_open) = is_open ? reservation : next;
    *(next ? &next->previous_open : &entry->last_open) = is_open ? reservation : previous;
}

static void note_change(ghal_reservation *reservation) {
    set_open(reservation, reservation->owner && ghal_reservation_left(reservation));
    write_slot(reservation->entry, 0, &reservation->entry->record);
    if (reservation->slot)
        write_slot(reservation->entry, reservation->slot, &reservation->record);
}

void ghal_reservation_count(ghal_reservation *reservation, ghal_usage change) {
    ghal_record *sum = &reservation->entry->record;
    sum->bytes -= extent(&reservation->record);
    add_usage(&reservation->record.usage, change);
    add_usage(&sum->usage, change);
    sum->bytes += extent(&reservation->record);
    note_change(reservation);
}

static void join(ghal_entry *entry, ghal_reservation *reservation) {
    entry->reservation_count++;
    reservation->entry = entry;
    reservation->slot = 0;
    if (entry->kind == GHAL_LEASE_SUM) {
        reservation->slot = entry->first_free ? entry->first_free : ++entry->last_slot;
        entry->first_free = entry->slots[reservation->slot].next_free;
        entry->slots[reservation->slot] = (ghal_slot){reservation};
        entry->record.bytes += reservation->record.bytes;
    }
    note_change(reservation);
}

static ghal_entry *create_entry(ghal_reservations *reservations, ghal_lease_kind kind,
                                const ghal_record *record) {
    ghal_entry *entry =
        ghal_allocate_zeroed(reservations->ledger->hooks.allocator, 1, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (ghal_entry){.kind = kind, .record = *record};
    entry->record.bytes = extent(record);
    ghal_entry **link = &reservations->entries;
    while (*link)
        link = &(*link)->next;
    return *link = entry;
}

static void destroy_entry(ghal_reservations *reservations, ghal_entry *entry) {
    ghal_entry **link = &reservations->entries;
    while (*link && *link != entry)
        link = &(*link)->next;
    *link = entry->next;
    withdraw(entry);
    ghal_free(reservations->ledger->hooks.allocator, entry->slots);
    ghal_free(reservations->ledger->hooks.allocator, entry);
}

static void leave(ghal_reservations *reservations, ghal_reservation *reservation) {
    ghal_entry *entry = reservation->entry;
    const ghal_record *record = &reservation->record;
    set_open(reservation, false);
    if (--entry->reservation_count == 0) {
        destroy_entry(reservations, entry);
        return;
    }
    entry->slots[reservation->slot] = (ghal_slot){.next_free = entry->first_free};
    entry->first_free = reservation->slot;
    entry->record.bytes -= extent(record);
    add_usage(&entry->record.usage, (ghal_usage){.returned = ghal_record_used(record),
                                                 .pending = 0 - record->usage.pending});
    write_slot(entry, 0, &entry->record);
    write_slot(entry, reservation->slot, NULL);
}

/* A device that tells nothing of its memory grants any size, so a sum could overflow. */
static bool can_join(const ghal_entry *entry, const ghal_record *record) {
    return entry->kind == GHAL_LEASE_SUM && entry->record.parent == record->parent &&
           memcmp(&entry->record.device, &record->device, sizeof record->device) == 0 &&
           record->bytes <= ghal_less(UINT64_MAX / 2, entry->record.bytes);
}

static void name_after_program(ghal_record *record) {
    snprintf(record->label, sizeof record->label, "%s", ghal_process_name());
}

/* With a slot for one more. */
static ghal_entry *find_sum(ghal_reservations *reservations, const ghal_record *record) {
    ghal_entry *entry = reservations->entries;
    while (entry && !can_join(entry, record))
        entry = entry->next;
    if (!entry) {
        ghal_record sum = {next_id(reservations), record->parent, 0, record->process,
                           record->device};
        name_after_program(&sum);
        entry = create_entry(reservations, GHAL_LEASE_SUM, &sum);
    }
    if (!entry)
        return NULL;
    ghal_slot *slots =
        ghal_grow(reservations->ledger->hooks.allocator, entry->slots, &entry->slot_capacity,
                  entry->reservation_count + 2, sizeof *slots);
    if (slots)
        entry->slots = slots;
    else if (!entry->reservation_count)
        destroy_entry(reservations, entry);
    return slots ? entry : NULL;
}

gpuhal_status ghal_reservations_add(ghal_reservations *reservations,
                                    ghal_reservation *reservation) {
    ghal_record *record = &reservation->record;
    record->id = next_id(reservations);
    record->process = reservations->ledger->self;
    if (!record->label[0])
        name_after_program(record);
    GHAL_TRY(grow_buckets(reservations));
    ghal_entry *entry = record->bytes ? find_sum(reservations, record)
                                      : create_entry(reservations, GHAL_LEASE_SINGLE, record);
    if (!entry)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    put_in_bucket(reservations, reservation);
    reservations->count++;
    if (reservation->owner)
        give_to_owner(reservation);
    join(entry, reservation);
    return GPUHAL_OK;
}

void ghal_reservations_remove(ghal_reservations *reservations, ghal_reservation *reservation) {
    ghal_reservation **link =
        &reservations->buckets[bucket_of(reservations, reservation->record.id)];
    while (*link != reservation)
        link = &(*link)->next_in_bucket;
    *link = reservation->next_in_bucket;
    reservations->count--;
    if (reservation->owner)
        take_from_owner(reservation);
    leave(reservations, reservation);
}

void ghal_reservations_deinit(ghal_reservations *reservations) {
    ghal_free(reservations->ledger->hooks.allocator, reservations->buckets);
}

/* For a moment it counts twice, which is better than not at all. */
gpuhal_status ghal_reservations_pass_on(ghal_reservations *reservations,
                                        ghal_reservation *reservation) {
    if (reservation->entry->kind == GHAL_LEASE_PASSED_ON)
        return refresh(reservations, reservation->entry);
    ghal_entry *alone = create_entry(reservations, GHAL_LEASE_PASSED_ON, &reservation->record);
    if (!alone)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = refresh(reservations, alone);
    if (status != GPUHAL_OK) {
        destroy_entry(reservations, alone);
        return status;
    }
    leave(reservations, reservation);
    join(alone, reservation);
    return GPUHAL_OK;
}
