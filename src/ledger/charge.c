#include "ledger/charge.h"

#include "platform/amounts.h"

/* Drivers pack small allocations together. */
uint64_t ghal_allocation_cost(const gpuhal_device_info *info, uint64_t size) {
    uint64_t step = info->allocation_granularity;
    return step && size > step / 2 ? ghal_round_up(size, step) : size;
}

static bool serves(const ghal_entry *entry, const ghal_client *client) {
    return ghal_same_device(&entry->record.device, ghal_client_device(client));
}

/* A reservation serves one client at a time. If it ends, what was charged to it counts as that
 * client's untracked usage. */
static uint64_t left_for(const ghal_reservation *reservation, const ghal_client *client) {
    return !reservation->client || reservation->client == client
               ? ghal_reservation_left(reservation)
               : 0;
}

static ghal_reservation *first_open(const ghal_entry *entry, const ghal_client *client) {
    return entry->first_open && serves(entry, client) ? entry->first_open : NULL;
}

uint64_t ghal_charge_limit(ghal_client *client) {
    ghal_account *account = client->account;
    uint64_t limit = 0;
    pthread_mutex_lock(&account->lock);
    for (const ghal_entry *entry = account->reservations.entries; entry; entry = entry->next)
        for (const ghal_reservation *at = first_open(entry, client); at; at = at->next_open)
            limit = ghal_add_capped(limit, left_for(at, client));
    ghal_account_unlock(account);
    return limit;
}

static void count(ghal_reservation *reservation, ghal_usage change) {
    ghal_reservation_count(reservation, change);
    if (reservation->record.bytes && !reservation->record.usage.pending &&
        ghal_record_used(&reservation->record) == reservation->committed)
        reservation->client = NULL;
}

/* Returns how much of `size` it took. */
static uint64_t take_part(ghal_client *client, ghal_reservation *reservation, uint64_t size,
                          ghal_charge *charge) {
    uint64_t bytes = ghal_min(size, left_for(reservation, client));
    if (!bytes)
        return 0;
    charge->parts[charge->count].id = reservation->record.id;
    charge->parts[charge->count++].bytes = bytes;
    reservation->client = client;
    count(reservation, (ghal_usage){.pending = bytes});
    return bytes;
}

bool ghal_charge_begin(ghal_client *client, uint64_t preferred, uint64_t size,
                       ghal_charge *charge) {
    ghal_account *account = client->account;
    *charge = (ghal_charge){.size = size};
    pthread_mutex_lock(&account->lock);
    ghal_reservation *at = ghal_reservations_find(&account->reservations, preferred);
    if (at && serves(at->entry, client))
        size -= take_part(client, at, size, charge);
    for (const ghal_entry *entry = account->reservations.entries; entry && size;
         entry = entry->next) {
        for (at = first_open(entry, client); at && size && charge->count < GHAL_MAX_CHARGE_PARTS;) {
            ghal_reservation *next = at->next_open; /* one that is used up leaves the list */
            size -= take_part(client, at, size, charge);
            at = next;
        }
    }
    count(&client->untracked, (ghal_usage){.pending = charge->size});
    ghal_account_unlock(account);
    return charge->count || client->untracked.record.parent;
}

void ghal_charge_end(ghal_client *client, const ghal_charge *charge, bool allocated) {
    ghal_account *account = client->account;
    uint64_t rest = charge->size;
    pthread_mutex_lock(&account->lock);
    for (uint32_t i = 0; i < charge->count; i++) {
        ghal_reservation *reservation =
            ghal_reservations_find(&account->reservations, charge->parts[i].id);
        uint64_t bytes = reservation ? charge->parts[i].bytes : 0;
        if (reservation)
            count(reservation, (ghal_usage){.taken = allocated ? bytes : 0, .pending = 0 - bytes});
        rest -= bytes;
    }
    count(&client->untracked,
          (ghal_usage){.taken = allocated ? rest : 0, .pending = 0 - charge->size});
    ghal_account_unlock(account);
}

void ghal_charge_refund(ghal_client *client, const ghal_charge *charge) {
    ghal_account *account = client->account;
    uint64_t rest = charge->size;
    if (!rest)
        return;
    pthread_mutex_lock(&account->lock);
    for (uint32_t i = 0; i < charge->count; i++) {
        ghal_reservation *reservation =
            ghal_reservations_find(&account->reservations, charge->parts[i].id);
        if (reservation) {
            count(reservation, (ghal_usage){.returned = charge->parts[i].bytes});
            rest -= charge->parts[i].bytes;
        }
    }
    count(&client->untracked, (ghal_usage){.returned = rest});
    ghal_account_unlock(account);
}
