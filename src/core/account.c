#include "core/account.h"

#include "core/device.h"
#include "platform/amounts.h"
#include "platform/clock.h"
#include "platform/hash.h"

#include <gpuhal/allocator.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_inherited(ghal_account *account) {
    const char *text = ghal_process_variable(GPUHAL_INHERIT_VARIABLE);
    for (char *end; text && account->inherited_count < GHAL_MAX_INHERITED;) {
        uint64_t id = strtoull(text, &end, 10);
        if (id)
            account->inherited[account->inherited_count++] = id;
        text = *end == ',' ? end + 1 : NULL;
    }
}

gpuhal_status ghal_account_init(ghal_account *account, gpuhal_context *context,
                                const gpuhal_context_desc *desc) {
    pthread_mutex_init(&account->deciding, NULL);
    pthread_mutex_init(&account->lock, NULL);
    read_inherited(account);
    return ghal_ledger_init(&account->ledger, context, desc);
}

void ghal_account_deinit(ghal_account *account) {
    pthread_mutex_destroy(&account->deciding);
    pthread_mutex_destroy(&account->lock);
}

gpuhal_status ghal_account_read(ghal_account *account, const ghal_place *place,
                                ghal_records *records) {
    *records = (ghal_records){0};
    gpuhal_status status = GPUHAL_OK;
    pthread_mutex_lock(&account->lock);
    for (const ghal_holding *at = account->holdings; at && status == GPUHAL_OK; at = at->next)
        status = ghal_records_add(account->ledger.context, records, &at->record);
    pthread_mutex_unlock(&account->lock);
    GHAL_TRY(status);
    GHAL_TRY(ghal_ledger_read(&account->ledger, records));
    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++)
        if (ghal_same_pool(&records->items[i].place, place))
            records->items[kept++] = records->items[i];
    records->count = kept;
    return GPUHAL_OK;
}

const ghal_record *ghal_account_find_parent(const ghal_account *account,
                                            const ghal_records *records) {
    const ghal_record *parent = NULL;
    for (uint32_t i = account->inherited_count; i > 0 && !parent; i--)
        parent = ghal_records_find(records, account->inherited[i - 1]);
    return parent;
}

ghal_holding *ghal_account_find(const ghal_account *account, uint64_t id) {
    ghal_holding *holding = account->holdings;
    while (holding && holding->record.id != id)
        holding = holding->next;
    return holding;
}

/* 53 bits, which JSON's readers keep whole. */
static uint64_t next_id(ghal_account *account, ghal_process process) {
    char seed[128];
    snprintf(seed, sizeof seed, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %p",
             account->id_state, ghal_now(), process.id, process.space, (void *)account);
    account->id_state = ghal_hash(seed, strlen(seed));
    return (account->id_state >> 11) + 1;
}

static uint64_t enter(ghal_account *account, ghal_holding *holding, bool publish) {
    ghal_record *record = &holding->record;
    record->process = ghal_process_self();
    if (!record->label[0])
        snprintf(record->label, sizeof record->label, "%s", ghal_process_name());
    pthread_mutex_lock(&account->lock);
    uint64_t id = record->id = next_id(account, record->process);
    if (publish)
        ghal_ledger_publish(&account->ledger, record, &holding->lease);
    ghal_holding **link = &account->holdings;
    while (*link)
        link = &(*link)->next;
    *link = holding;
    pthread_mutex_unlock(&account->lock);
    return id;
}

gpuhal_status ghal_account_hold(ghal_account *account, const void *owner, const ghal_record *wanted,
                                uint64_t *id) {
    ghal_holding *holding = gpuhal_host_allocate(account->ledger.context, sizeof *holding);
    if (!holding)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *holding = (ghal_holding){.record = *wanted, .owner = owner};
    *id = enter(account, holding, true);
    return GPUHAL_OK;
}

static bool is_reservation_of(const ghal_holding *holding, const void *owner) {
    return holding && holding->record.bytes && holding->owner == owner;
}

size_t ghal_account_drop(ghal_account *account, const void *owner, uint64_t id) {
    size_t count = 0;
    pthread_mutex_lock(&account->lock);
    for (ghal_holding **link = &account->holdings, *at; (at = *link);) {
        if (!is_reservation_of(at, owner) || (id && at->record.id != id)) {
            link = &at->next;
            continue;
        }
        if (at->drawer) {
            ghal_holding *tab = &at->drawer->tab;
            tab->record.usage.taken += ghal_record_used(&at->record) - at->committed;
            ghal_ledger_update(&tab->record, &tab->lease);
        }
        *link = at->next;
        ghal_ledger_withdraw(&account->ledger, &at->record, &at->lease);
        gpuhal_host_free(account->ledger.context, at);
        count++;
    }
    pthread_mutex_unlock(&account->lock);
    return count;
}

gpuhal_status ghal_fail_unheld(uint64_t id) {
    return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND,
                     "reservation %" PRIu64 " is unknown to this allocator, or was released", id);
}

static gpuhal_status commit(ghal_holding *holding, uint64_t bytes) {
    GHAL_REQUIRE(bytes <= holding->record.bytes,
                 "%" PRIu64 " bytes cannot be committed to a reservation of %" PRIu64, bytes,
                 holding->record.bytes);
    holding->record.usage.taken += ghal_less(bytes, holding->committed);
    holding->record.usage.returned += ghal_less(holding->committed, bytes);
    holding->committed = bytes;
    ghal_ledger_update(&holding->record, &holding->lease);
    return GPUHAL_OK;
}

gpuhal_status ghal_account_commit(ghal_account *account, const void *owner, uint64_t id,
                                  uint64_t bytes) {
    pthread_mutex_lock(&account->lock);
    ghal_holding *holding = ghal_account_find(account, id);
    gpuhal_status status =
        is_reservation_of(holding, owner) ? commit(holding, bytes) : ghal_fail_unheld(id);
    pthread_mutex_unlock(&account->lock);
    return status;
}

gpuhal_status ghal_account_pass_on(ghal_account *account, const void *owner, uint64_t id) {
    pthread_mutex_lock(&account->lock);
    ghal_holding *holding = ghal_account_find(account, id);
    gpuhal_status status = GPUHAL_OK;
    if (!is_reservation_of(holding, owner))
        status = ghal_fail_unheld(id);
    else if (!holding->lease.is_open || !ghal_lease_keep_across_exec(&holding->lease))
        status = GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                           "a reservation cannot be passed on: the ledger is off or unusable");
    pthread_mutex_unlock(&account->lock);
    return status;
}

gpuhal_status ghal_account_attach(gpuhal_device *device) {
    ghal_account *account = &device->context->account;
    ghal_holding *tab = &device->tab;
    *tab = (ghal_holding){.record.place = ghal_place_of(&device->info), .drawer = device};
    if (account->inherited_count) {
        ghal_records records;
        gpuhal_status status = ghal_account_read(account, &tab->record.place, &records);
        const ghal_record *parent = ghal_account_find_parent(account, &records);
        tab->record.parent = parent ? parent->id : 0;
        gpuhal_host_free(device->context, records.items);
        GHAL_TRY(status);
    }
    enter(account, tab, tab->record.parent != 0);
    return GPUHAL_OK;
}

void ghal_account_detach(gpuhal_device *device) {
    ghal_account *account = &device->context->account;
    pthread_mutex_lock(&account->lock);
    ghal_holding **link = &account->holdings;
    while (*link != &device->tab)
        link = &(*link)->next;
    *link = device->tab.next;
    ghal_ledger_withdraw(&account->ledger, &device->tab.record, &device->tab.lease);
    pthread_mutex_unlock(&account->lock);
}
