#include "core/account.h"

#include "core/device.h"
#include "platform/amounts.h"

#include <inttypes.h>

gpuhal_status ghal_account_init(ghal_account *account, gpuhal_context *context,
                                const gpuhal_context_desc *desc) {
    pthread_mutex_init(&account->deciding, NULL);
    pthread_mutex_init(&account->lock, NULL);
    account->holdings.ledger = &account->ledger;
    GHAL_TRY(ghal_ledger_init(&account->ledger, context, desc));
    return ghal_inheritance_init(&account->inheritance, &account->ledger);
}

void ghal_account_deinit(ghal_account *account) {
    ghal_inheritance_deinit(&account->inheritance);
    ghal_holdings_deinit(&account->holdings);
    pthread_mutex_destroy(&account->deciding);
    pthread_mutex_destroy(&account->lock);
}

static gpuhal_status refresh(ghal_account *account) {
    gpuhal_status status = ghal_inheritance_refresh(&account->inheritance, &account->ledger);
    return ghal_holdings_refresh(&account->holdings) == GPUHAL_OK ? status : GPUHAL_ERROR_IO;
}

void ghal_account_unlock(ghal_account *account) {
    ghal_failure earlier;
    ghal_failure_keep(&earlier, GPUHAL_OK);
    ghal_ledger_excuse(&account->ledger, refresh(account), &earlier);
    pthread_mutex_unlock(&account->lock);
}

void ghal_account_begin_turn(ghal_account *account, ghal_lease_folder *turn) {
    pthread_mutex_lock(&account->deciding);
    ghal_ledger_take_turn(&account->ledger, turn);
}

void ghal_account_end_turn(ghal_account *account, ghal_lease_folder *turn) {
    ghal_lease_folder_close(turn);
    pthread_mutex_unlock(&account->deciding);
}

static gpuhal_status read_own(const ghal_account *account, bool members, ghal_records *records) {
    gpuhal_context *context = account->ledger.context;
    for (const ghal_entry *at = account->holdings.entries; at; at = at->next) {
        GHAL_TRY(ghal_records_add(context, records, &at->record));
        if (!members || at->kind != GHAL_LEASE_SUM)
            continue;
        records->items[records->count - 1].bytes = 0;
        for (size_t i = 1; i <= at->last_slot; i++)
            if (at->slots[i].member)
                GHAL_TRY(ghal_records_add(context, records, &at->slots[i].member->record));
    }
    return GPUHAL_OK;
}

gpuhal_status ghal_account_read(ghal_account *account, const ghal_place *place, uint32_t flags,
                                ghal_records *records) {
    *records = (ghal_records){0};
    pthread_mutex_lock(&account->lock);
    gpuhal_status status = read_own(account, flags & GHAL_READ_MEMBERS, records);
    ghal_account_unlock(account);
    GHAL_TRY(status);
    ghal_failure earlier;
    ghal_failure_keep(&earlier, GPUHAL_OK);
    status = ghal_ledger_read(&account->ledger, flags & GHAL_READ_MEMBERS, records);
    GHAL_TRY(flags & GHAL_READ_STRICTLY ? status
                                        : ghal_ledger_excuse(&account->ledger, status, &earlier));
    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++)
        if (ghal_same_pool(&records->items[i].place, place))
            records->items[kept++] = records->items[i];
    records->count = kept;
    return GPUHAL_OK;
}

static gpuhal_status hold(ghal_account *account, ghal_holding *holding) {
    GHAL_TRY(ghal_holdings_add(&account->holdings, holding));
    gpuhal_status status = holding->owner ? refresh(account) : GPUHAL_OK;
    if (status != GPUHAL_OK)
        ghal_holdings_remove(&account->holdings, holding);
    return status;
}

gpuhal_status ghal_account_hold(ghal_account *account, ghal_owned *owner, const ghal_record *wanted,
                                uint64_t *id, uint64_t *sum) {
    pthread_mutex_lock(&account->lock);
    ghal_holding *holding = gpuhal_host_allocate(account->ledger.context, sizeof *holding);
    gpuhal_status status = GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    if (holding) {
        *holding = (ghal_holding){.record = *wanted, .owner = owner};
        status = hold(account, holding);
    }
    if (status == GPUHAL_OK) {
        *id = holding->record.id;
        *sum = holding->entry->record.id;
    } else {
        gpuhal_host_free(account->ledger.context, holding);
    }
    ghal_account_unlock(account);
    return status;
}

static bool is_reservation_of(const ghal_holding *holding, const ghal_owned *owner) {
    return holding && holding->record.bytes && holding->owner == owner;
}

static bool drop_if_owned(ghal_account *account, ghal_owned *owner, ghal_holding *holding) {
    if (!is_reservation_of(holding, owner))
        return false;
    if (holding->drawer)
        ghal_holding_count(
            &holding->drawer->tab,
            (ghal_usage){.taken = ghal_record_used(&holding->record) - holding->committed});
    ghal_holdings_remove(&account->holdings, holding);
    gpuhal_host_free(account->ledger.context, holding);
    return true;
}

size_t ghal_account_drop(ghal_account *account, ghal_owned *owner, uint64_t id) {
    pthread_mutex_lock(&account->lock);
    size_t count = 0;
    if (id)
        count = drop_if_owned(account, owner, ghal_holdings_find(&account->holdings, id));
    else
        while (drop_if_owned(account, owner, owner->newest))
            count++;
    ghal_account_unlock(account);
    return count;
}

gpuhal_status ghal_fail_unheld(uint64_t id) {
    return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND,
                     "reservation %" PRIu64 " is unknown to this allocator, or was released", id);
}

static gpuhal_status commit(ghal_account *account, ghal_holding *holding, uint64_t bytes) {
    GHAL_REQUIRE(bytes <= holding->record.bytes,
                 "%" PRIu64 " bytes cannot be committed to a reservation of %" PRIu64, bytes,
                 holding->record.bytes);
    ghal_holding_count(holding, (ghal_usage){.taken = ghal_less(bytes, holding->committed),
                                             .returned = ghal_less(holding->committed, bytes)});
    holding->committed = bytes;
    return refresh(account);
}

gpuhal_status ghal_account_commit(ghal_account *account, ghal_owned *owner, uint64_t id,
                                  uint64_t bytes) {
    pthread_mutex_lock(&account->lock);
    ghal_holding *holding = ghal_holdings_find(&account->holdings, id);
    gpuhal_status status =
        is_reservation_of(holding, owner) ? commit(account, holding, bytes) : ghal_fail_unheld(id);
    ghal_account_unlock(account);
    return status;
}

static gpuhal_status pass_on(ghal_account *account, ghal_owned *owner, uint64_t id) {
    ghal_holding *holding = ghal_holdings_find(&account->holdings, id);
    if (!is_reservation_of(holding, owner))
        return ghal_fail_unheld(id);
    if (account->ledger.is_off)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                         "a reservation cannot be passed on: the ledger is off");
    return ghal_holdings_pass_on(&account->holdings, holding);
}

/* In a turn, since one who is deciding could miss it on its way from one lease to the other. */
gpuhal_status ghal_account_pass_on(ghal_account *account, ghal_owned *owner, uint64_t id) {
    ghal_lease_folder turn;
    ghal_account_begin_turn(account, &turn);
    pthread_mutex_lock(&account->lock);
    gpuhal_status status = pass_on(account, owner, id);
    ghal_account_unlock(account);
    ghal_account_end_turn(account, &turn);
    return status;
}

static gpuhal_status check_holding(const ghal_holding *holding, const gpuhal_device *device,
                                   uint64_t id) {
    if (!holding || !holding->record.bytes)
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND,
                         "reservation %" PRIu64 " is unknown to this context, or was released", id);
    GHAL_REQUIRE(!device || ghal_same_device(&holding->record.place, &device->tab.record.place),
                 "reservation %" PRIu64 " is for %s, not %s", id, holding->record.place.id,
                 device->info.id);
    return GPUHAL_OK;
}

gpuhal_status ghal_account_check_reservation(ghal_account *account, const gpuhal_device *device,
                                             uint64_t id) {
    if (!id || ghal_inheritance_has(&account->inheritance, id))
        return GPUHAL_OK;
    pthread_mutex_lock(&account->lock);
    gpuhal_status status = check_holding(ghal_holdings_find(&account->holdings, id), device, id);
    pthread_mutex_unlock(&account->lock);
    return status;
}

gpuhal_status ghal_account_attach(gpuhal_device *device) {
    ghal_account *account = &device->context->account;
    ghal_holding *tab = &device->tab;
    *tab = (ghal_holding){.record.place = ghal_place_of(&device->info), .drawer = device};
    if (account->inheritance.count) {
        ghal_records records;
        gpuhal_status status = ghal_account_read(account, &tab->record.place, 0, &records);
        const ghal_record *parent = ghal_inheritance_find(&account->inheritance, &records);
        tab->record.parent = parent ? parent->id : 0;
        gpuhal_host_free(device->context, records.items);
        GHAL_TRY(status);
    }
    pthread_mutex_lock(&account->lock);
    gpuhal_status status = ghal_holdings_add(&account->holdings, tab);
    ghal_account_unlock(account);
    return status;
}

void ghal_account_detach(gpuhal_device *device) {
    ghal_account *account = &device->context->account;
    pthread_mutex_lock(&account->lock);
    ghal_holdings_remove(&account->holdings, &device->tab);
    ghal_account_unlock(account);
}
