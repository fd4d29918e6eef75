/* What an allocator sees: its devices, their memory, and who holds it. */
#include "allocator/allocator.h"

#include "core/device_list.h"
#include "core/enumeration.h"
#include "platform/amounts.h"
#include "platform/descriptor.h"

gpuhal_status ghal_allocator_measure(const gpuhal_allocator *allocator, gpuhal_device_info *info,
                                     ghal_budget *budget) {
    *budget = (ghal_budget){0};
    gpuhal_status status =
        info->usable ? ghal_budget_measure(allocator->context, info, allocator->headroom, budget)
                     : GPUHAL_OK;
    if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
        return status;
    if (status != GPUHAL_OK)
        ghal_mark_unusable(info);
    return GPUHAL_OK;
}

static gpuhal_status measure_all(const gpuhal_allocator *allocator, gpuhal_device_list *list,
                                 uint32_t flags) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        gpuhal_device_info *info = &list->infos[i];
        if (info->usable) {
            ghal_budget budget;
            GHAL_TRY(ghal_allocator_measure(allocator, info, &budget));
            info->memory_available = info->usable ? budget.stats.available : GPUHAL_UNKNOWN;
        }
        if (info->usable || (flags & GPUHAL_DEVICE_LIST_ALL))
            list->infos[kept++] = *info;
    }
    list->count = kept;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_allocator_device_list_create(gpuhal_allocator *allocator, uint32_t flags,
                                                  gpuhal_device_list **list) {
    GHAL_REQUIRE_GIVEN(list);
    *list = NULL;
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_REQUIRE_FLAGS(flags, GPUHAL_DEVICE_LIST_ALL);
    GHAL_TRY(ghal_device_list_create(allocator->context, allocator->backend,
                                     flags | GHAL_LIST_NO_MEMORY, list));
    gpuhal_status status = measure_all(allocator, *list, flags);
    if (status != GPUHAL_OK) {
        gpuhal_device_list_release(*list);
        *list = NULL;
    }
    return status;
}

/* Starts no more backends than it must. */
gpuhal_status gpuhal_allocator_default_backend(gpuhal_allocator *allocator, const char **name) {
    GHAL_REQUIRE_GIVEN(name);
    *name = NULL;
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_TRY(ghal_context_check(allocator->context));
    *name = allocator->backend;
    for (ghal_backend *at = allocator->context->backends; at && !*name; at = at->next) {
        gpuhal_device_list *list = NULL;
        gpuhal_status status = ghal_backend_check_default(at);
        if (status == GPUHAL_OK)
            status =
                ghal_device_list_create(allocator->context, at->name, GHAL_LIST_NO_MEMORY, &list);
        if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
            return status;
        if (gpuhal_device_list_count(list))
            *name = at->name;
        gpuhal_device_list_release(list);
    }
    return *name ? GPUHAL_OK : GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "no backend has a usable device");
}

gpuhal_status ghal_allocator_check_scope(const gpuhal_allocator *allocator, const char *name) {
    GHAL_REQUIRE(!allocator->backend ||
                     ghal_name_is_within(allocator->context, name, allocator->backend),
                 "this allocator serves %s alone, not '%s'", allocator->backend, name);
    return GPUHAL_OK;
}

gpuhal_status ghal_allocator_find(gpuhal_allocator *allocator, const char *name,
                                  gpuhal_device_info *info) {
    if (!name)
        GHAL_TRY(gpuhal_allocator_default_backend(allocator, &name));
    GHAL_TRY(ghal_allocator_check_scope(allocator, name));
    gpuhal_device_list *list;
    GHAL_TRY(ghal_device_list_named(allocator->context, name, &list));
    size_t best = 0;
    while (best + 1 < list->count && !list->infos[best].usable)
        best++;
    *info = list->infos[best];
    gpuhal_device_list_release(list);
    return info->usable
               ? GPUHAL_OK
               : GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s is not usable: %s", info->id, info->note);
}

gpuhal_status gpuhal_allocator_query_memory(gpuhal_allocator *allocator, const char *device,
                                            gpuhal_memory_stats *stats) {
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_REQUIRE_GIVEN(stats);
    GHAL_TRY(GHAL_CLEAR_RESULT(stats));
    gpuhal_device_info info;
    ghal_budget budget;
    GHAL_TRY(ghal_allocator_find(allocator, device, &info));
    GHAL_TRY(ghal_budget_measure_strictly(allocator->context, &info, allocator->headroom, &budget));
    ghal_write_result(stats, &budget.stats, sizeof budget.stats);
    return GPUHAL_OK;
}

/* What heirs have allocated counts for the reservation that they inherited, too. */
static gpuhal_holder describe_holder(const ghal_records *records, const ghal_record *record) {
    uint64_t allocated = ghal_record_used(record);
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i].parent == record->id)
            allocated = ghal_add_capped(allocated, ghal_record_used(&records->items[i]));
    return (gpuhal_holder){.id = record->id,
                           .parent = record->parent,
                           .process = record->process.id,
                           .bytes = record->bytes,
                           .allocated = ghal_min(allocated, record->bytes),
                           .device = record->device.id,
                           .label = record->label};
}

gpuhal_status gpuhal_allocator_visit_holders(gpuhal_allocator *allocator, const char *device,
                                             gpuhal_holder_visitor visit, void *user) {
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_REQUIRE_GIVEN(visit);
    gpuhal_device_info info;
    GHAL_TRY(ghal_allocator_find(allocator, device, &info));
    ghal_device_identity identity = ghal_device_identity_of(&info);
    ghal_account *account = &allocator->context->account;
    ghal_records sums;
    ghal_records records = {0};
    gpuhal_status status = ghal_account_read(account, &identity, GHAL_READ_STRICTLY, &sums);
    if (status == GPUHAL_OK)
        status =
            ghal_account_read(account, &identity, GHAL_READ_STRICTLY | GHAL_READ_MEMBERS, &records);
    for (size_t i = 0; status == GPUHAL_OK && i < records.count; i++) {
        gpuhal_holder holder = describe_holder(&sums, &records.items[i]);
        if (holder.bytes)
            visit(user, &holder);
    }
    gpuhal_host_free(allocator->context, sums.items);
    gpuhal_host_free(allocator->context, records.items);
    return status;
}
