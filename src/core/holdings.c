#include "core/holdings.h"

#include "core/context.h"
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
static uint64_t next_id(ghal_holdings *holdings) {
    ghal_process self = holdings->ledger->self;
    char seed[128];
    snprintf(seed, sizeof seed, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %p",
             holdings->id_state, ghal_now(), self.id, self.space, (void *)holdings);
    holdings->id_state = ghal_hash(seed, strlen(seed));
    return (holdings->id_state >> 11) + 1;
}

static size_t bucket_of(const ghal_holdings *holdings, uint64_t id) {
    return (size_t)id & (holdings->bucket_count - 1);
}

static void put_in_bucket(ghal_holdings *holdings, ghal_holding *holding) {
    ghal_holding **bucket = &holdings->buckets[bucket_of(holdings, holding->record.id)];
    holding->next_in_bucket = *bucket;
    *bucket = holding;
}

static gpuhal_status make_room_for_one(ghal_holdings *holdings) {
    if (holdings->count < holdings->bucket_count)
        return GPUHAL_OK;
    const ghal_holdings old = *holdings;
    size_t count = ghal_max(2 * old.bucket_count, FEWEST_BUCKETS);
    ghal_holding **buckets = gpuhal_host_allocate(old.ledger->context, count * sizeof *buckets);
    if (!buckets)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    holdings->buckets = buckets;
    holdings->bucket_count = count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (ghal_holding *at = old.buckets[i], *next; at; at = next) {
            next = at->next_in_bucket;
            put_in_bucket(holdings, at);
        }
    }
    gpuhal_host_free(old.ledger->context, old.buckets);
    return GPUHAL_OK;
}

ghal_holding *ghal_holdings_find(const ghal_holdings *holdings, uint64_t id) {
    ghal_holding *at = holdings->count ? holdings->buckets[bucket_of(holdings, id)] : NULL;
    while (at && at->record.id != id)
        at = at->next_in_bucket;
    return at;
}

/* ---- By owner ---- */

static void give_to_owner(ghal_holding *holding) {
    holding->older = holding->owner->newest;
    if (holding->older)
        holding->older->newer = holding;
    holding->owner->newest = holding;
}

static void take_from_owner(const ghal_holding *holding) {
    *(holding->newer ? &holding->newer->older : &holding->owner->newest) = holding->older;
    if (holding->older)
        holding->older->newer = holding->newer;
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
        const ghal_holding *member = entry->slots[i].member;
        GHAL_TRY(ghal_ledger_write(&entry->lease, i, member ? &member->record : NULL));
    }
    return GPUHAL_OK;
}

static gpuhal_status refresh(const ghal_holdings *holdings, ghal_entry *entry) {
    if (!ghal_lease_is_in_place(&entry->lease)) {
        withdraw(entry);
        GHAL_TRY(ghal_ledger_publish(holdings->ledger, &entry->record, entry->kind, &entry->lease));
        entry->is_stale = entry->kind == GHAL_LEASE_SUM;
    }
    if (entry->is_stale)
        GHAL_TRY(write_all(entry));
    entry->is_stale = false;
    return GPUHAL_OK;
}

gpuhal_status ghal_holdings_refresh(ghal_holdings *holdings) {
    gpuhal_status status = GPUHAL_OK;
    for (ghal_entry *at = holdings->entries; at && !holdings->ledger->is_off; at = at->next)
        if ((at->record.bytes || at->record.parent) && refresh(holdings, at) != GPUHAL_OK)
            status = GPUHAL_ERROR_IO;
    return status;
}

/* ---- Adding up ---- */

/* Its part of its entry's bytes. One that is overdrawn must not use up the others' room. */
static uint64_t extent(const ghal_record *record) {
    return record->bytes ? ghal_max(record->bytes, ghal_record_used(record)) : 0;
}

static void add_usage(ghal_usage *usage, ghal_usage change) {
    usage->taken += change.taken;
    usage->returned += change.returned;
    usage->pending += change.pending;
}

uint64_t ghal_holding_room(const ghal_holding *holding) {
    const ghal_record *record = &holding->record;
    return ghal_less(record->bytes, ghal_record_used(record) + record->usage.pending);
}

static void set_open(ghal_holding *holding, bool is_open) {
    ghal_entry *entry = holding->entry;
    if (holding->is_open == is_open)
        return;
    holding->is_open = is_open;
    if (is_open) {
        holding->previous_open = entry->last_open;
        holding->next_open = NULL;
    }
    ghal_holding *previous = holding->previous_open;
    ghal_holding *next = holding->next_open;
    *(previous ? &previous->next_open : &entry->first_open) = is_open ? holding : next;
    *(next ? &next->previous_open : &entry->last_open) = is_open ? holding : previous;
}

static void note_change(ghal_holding *holding) {
    set_open(holding, holding->owner && ghal_holding_room(holding));
    write_slot(holding->entry, 0, &holding->entry->record);
    if (holding->slot)
        write_slot(holding->entry, holding->slot, &holding->record);
}

void ghal_holding_count(ghal_holding *holding, ghal_usage change) {
    ghal_record *sum = &holding->entry->record;
    sum->bytes -= extent(&holding->record);
    add_usage(&holding->record.usage, change);
    add_usage(&sum->usage, change);
    sum->bytes += extent(&holding->record);
    note_change(holding);
}

static void join(ghal_entry *entry, ghal_holding *holding) {
    entry->holding_count++;
    holding->entry = entry;
    holding->slot = 0;
    if (entry->kind == GHAL_LEASE_SUM) {
        holding->slot = entry->first_free ? entry->first_free : ++entry->last_slot;
        entry->first_free = entry->slots[holding->slot].next_free;
        entry->slots[holding->slot] = (ghal_slot){holding};
        entry->record.bytes += holding->record.bytes;
    }
    note_change(holding);
}

static ghal_entry *create_entry(ghal_holdings *holdings, ghal_lease_kind kind,
                                const ghal_record *record) {
    ghal_entry *entry = gpuhal_host_allocate(holdings->ledger->context, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (ghal_entry){.kind = kind, .record = *record};
    entry->record.bytes = extent(record);
    ghal_entry **link = &holdings->entries;
    while (*link)
        link = &(*link)->next;
    return *link = entry;
}

static void destroy_entry(ghal_holdings *holdings, ghal_entry *entry) {
    ghal_entry **link = &holdings->entries;
    while (*link && *link != entry)
        link = &(*link)->next;
    *link = entry->next;
    withdraw(entry);
    gpuhal_host_free(holdings->ledger->context, entry->slots);
    gpuhal_host_free(holdings->ledger->context, entry);
}

static void leave(ghal_holdings *holdings, ghal_holding *holding) {
    ghal_entry *entry = holding->entry;
    const ghal_record *record = &holding->record;
    set_open(holding, false);
    if (--entry->holding_count == 0) {
        destroy_entry(holdings, entry);
        return;
    }
    entry->slots[holding->slot] = (ghal_slot){.next_free = entry->first_free};
    entry->first_free = holding->slot;
    entry->record.bytes -= extent(record);
    add_usage(&entry->record.usage, (ghal_usage){.returned = ghal_record_used(record),
                                                 .pending = 0 - record->usage.pending});
    write_slot(entry, 0, &entry->record);
    write_slot(entry, holding->slot, NULL);
}

/* A device that tells nothing of its memory grants any size, so a sum could overflow. */
static bool can_join(const ghal_entry *entry, const ghal_record *record) {
    return entry->kind == GHAL_LEASE_SUM && entry->record.parent == record->parent &&
           memcmp(&entry->record.place, &record->place, sizeof record->place) == 0 &&
           record->bytes <= ghal_less(UINT64_MAX / 2, entry->record.bytes);
}

static void name_after_program(ghal_record *record) {
    snprintf(record->label, sizeof record->label, "%s", ghal_process_name());
}

/* With a slot for one more. */
static ghal_entry *find_sum(ghal_holdings *holdings, const ghal_record *record) {
    ghal_entry *entry = holdings->entries;
    while (entry && !can_join(entry, record))
        entry = entry->next;
    if (!entry) {
        ghal_record sum = {next_id(holdings), record->parent, 0, record->process, record->place};
        name_after_program(&sum);
        entry = create_entry(holdings, GHAL_LEASE_SUM, &sum);
    }
    if (!entry)
        return NULL;
    ghal_slot *slots = ghal_grow(&holdings->ledger->context->desc.host_allocator, entry->slots,
                                 &entry->slot_capacity, entry->holding_count + 2, sizeof *slots);
    if (slots)
        entry->slots = slots;
    else if (!entry->holding_count)
        destroy_entry(holdings, entry);
    return slots ? entry : NULL;
}

gpuhal_status ghal_holdings_add(ghal_holdings *holdings, ghal_holding *holding) {
    ghal_record *record = &holding->record;
    record->id = next_id(holdings);
    record->process = holdings->ledger->self;
    if (!record->label[0])
        name_after_program(record);
    GHAL_TRY(make_room_for_one(holdings));
    ghal_entry *entry = record->bytes ? find_sum(holdings, record)
                                      : create_entry(holdings, GHAL_LEASE_SINGLE, record);
    if (!entry)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    put_in_bucket(holdings, holding);
    holdings->count++;
    if (holding->owner)
        give_to_owner(holding);
    join(entry, holding);
    return GPUHAL_OK;
}

void ghal_holdings_remove(ghal_holdings *holdings, ghal_holding *holding) {
    ghal_holding **link = &holdings->buckets[bucket_of(holdings, holding->record.id)];
    while (*link != holding)
        link = &(*link)->next_in_bucket;
    *link = holding->next_in_bucket;
    holdings->count--;
    if (holding->owner)
        take_from_owner(holding);
    leave(holdings, holding);
}

void ghal_holdings_deinit(ghal_holdings *holdings) {
    gpuhal_host_free(holdings->ledger->context, holdings->buckets);
}

/* For a moment it counts twice, which is better than not at all. */
gpuhal_status ghal_holdings_pass_on(ghal_holdings *holdings, ghal_holding *holding) {
    if (holding->entry->kind == GHAL_LEASE_PASSED_ON)
        return refresh(holdings, holding->entry);
    ghal_entry *alone = create_entry(holdings, GHAL_LEASE_PASSED_ON, &holding->record);
    if (!alone)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = refresh(holdings, alone);
    if (status != GPUHAL_OK) {
        destroy_entry(holdings, alone);
        return status;
    }
    leave(holdings, holding);
    join(alone, holding);
    return GPUHAL_OK;
}
