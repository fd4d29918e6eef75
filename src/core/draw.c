/* Moves bytes from "reserved" to "allocated" and back as the library takes and frees memory. */
#include "core/device.h"

#include "platform/amounts.h"

/* Drivers pack small allocations together. */
uint64_t ghal_allocation_cost(const gpuhal_device_info *info, uint64_t size) {
    uint64_t step = info->allocation_granularity;
    return step && size > step / 2 ? ghal_round_up(size, step) : size;
}

static bool serves(const ghal_entry *entry, const gpuhal_device *device) {
    return ghal_same_device(&entry->record.place, &device->tab.record.place);
}

/* A reservation serves one open device at a time, whose tab takes over its bytes if it ends. */
static uint64_t room_in(const ghal_holding *holding, const gpuhal_device *device) {
    return !holding->drawer || holding->drawer == device ? ghal_holding_room(holding) : 0;
}

static ghal_holding *first_open(const ghal_entry *entry, const gpuhal_device *device) {
    return entry->first_open && serves(entry, device) ? entry->first_open : NULL;
}

uint64_t ghal_draw_limit(gpuhal_device *device) {
    ghal_account *account = &device->context->account;
    uint64_t limit = 0;
    pthread_mutex_lock(&account->lock);
    for (const ghal_entry *entry = account->holdings.entries; entry; entry = entry->next)
        for (const ghal_holding *at = first_open(entry, device); at; at = at->next_open)
            limit = ghal_add_capped(limit, room_in(at, device));
    ghal_account_unlock(account);
    return limit;
}

static void count(ghal_holding *holding, ghal_usage change) {
    ghal_holding_count(holding, change);
    if (holding->record.bytes && !holding->record.usage.pending &&
        ghal_record_used(&holding->record) == holding->committed)
        holding->drawer = NULL;
}

/* Returns how much of `size` it took. */
static uint64_t take_part(gpuhal_device *device, ghal_holding *holding, uint64_t size,
                          ghal_draw *draw) {
    uint64_t bytes = ghal_min(size, room_in(holding, device));
    if (!bytes)
        return 0;
    draw->parts[draw->count].id = holding->record.id;
    draw->parts[draw->count++].bytes = bytes;
    holding->drawer = device;
    count(holding, (ghal_usage){.pending = bytes});
    return bytes;
}

bool ghal_draw_begin(gpuhal_device *device, uint64_t preferred, uint64_t size, ghal_draw *draw) {
    ghal_account *account = &device->context->account;
    *draw = (ghal_draw){.size = size};
    pthread_mutex_lock(&account->lock);
    ghal_holding *at = ghal_holdings_find(&account->holdings, preferred);
    if (at && serves(at->entry, device))
        size -= take_part(device, at, size, draw);
    for (const ghal_entry *entry = account->holdings.entries; entry && size; entry = entry->next) {
        for (at = first_open(entry, device); at && size && draw->count < GHAL_MAX_DRAWN;) {
            ghal_holding *next = at->next_open; /* one that is used up leaves the list */
            size -= take_part(device, at, size, draw);
            at = next;
        }
    }
    count(&device->tab, (ghal_usage){.pending = draw->size});
    ghal_account_unlock(account);
    return draw->count || device->tab.record.parent;
}

void ghal_draw_end(gpuhal_device *device, const ghal_draw *draw, bool allocated) {
    ghal_account *account = &device->context->account;
    uint64_t rest = draw->size;
    pthread_mutex_lock(&account->lock);
    for (uint32_t i = 0; i < draw->count; i++) {
        ghal_holding *holding = ghal_holdings_find(&account->holdings, draw->parts[i].id);
        uint64_t bytes = holding ? draw->parts[i].bytes : 0;
        if (holding)
            count(holding, (ghal_usage){.taken = allocated ? bytes : 0, .pending = 0 - bytes});
        rest -= bytes;
    }
    count(&device->tab, (ghal_usage){.taken = allocated ? rest : 0, .pending = 0 - draw->size});
    ghal_account_unlock(account);
}

void ghal_draw_return(gpuhal_device *device, const ghal_draw *draw) {
    ghal_account *account = &device->context->account;
    uint64_t rest = draw->size;
    if (!rest)
        return;
    pthread_mutex_lock(&account->lock);
    for (uint32_t i = 0; i < draw->count; i++) {
        ghal_holding *holding = ghal_holdings_find(&account->holdings, draw->parts[i].id);
        if (holding) {
            count(holding, (ghal_usage){.returned = draw->parts[i].bytes});
            rest -= draw->parts[i].bytes;
        }
    }
    count(&device->tab, (ghal_usage){.returned = rest});
    ghal_account_unlock(account);
}
