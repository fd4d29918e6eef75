/* Carrying a vendor's variable that hides GPUs over to the other backends. The vendor's
 * own backend knows best what its variable leaves; without it the variable is read here. */
#include "core/duplicates.h"

#include "core/builtins.h"
#include "platform/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_governed(const gpuhal_device_info *info, const ghal_builtin *rule) {
    return ghal_is_gpu(info) && info->vendor_id == rule->vendor_id;
}

/* One of several like cards that cannot be told apart is visible only if they all are. */
static bool owner_shows(const ghal_census *owner, const ghal_census *census,
                        const gpuhal_device_info *info) {
    uint32_t candidates = 0;
    for (uint32_t i = 0; i < owner->count; i++) {
        ghal_device_match match = ghal_compare_gpus(&owner->infos[i], info);
        if (match > GHAL_SAME_MODEL)
            return true;
        candidates += match == GHAL_SAME_MODEL;
    }
    return candidates && candidates >= ghal_census_count_alike(census, info);
}

/* A GPU's number is its place among the vendor's by PCI address, or else in the driver's order. */
static uint32_t number_of(const ghal_census *census, const ghal_builtin *rule, uint32_t index) {
    uint32_t number = 0;
    for (uint32_t i = 0; i < census->count; i++) {
        int order = strcasecmp(census->infos[i].pci_address, census->infos[index].pci_address);
        number += is_governed(&census->infos[i], rule) && (order ? order < 0 : i < index);
    }
    return number;
}

static bool uuid_starts_with(const gpuhal_device_info *info, const char *entry, size_t length) {
    char text[GHAL_UUID_TEXT_SIZE];
    ghal_format_uuid(text, "GPU", info->uuid);
    return ghal_has_uuid(info) && length > strlen("GPU-") && strncasecmp(text, entry, length) == 0;
}

/* The one GPU that an entry, a number or the start of a UUID, stands for; or NULL. */
static const gpuhal_device_info *resolve(const ghal_census *census, const ghal_builtin *rule,
                                         const char *entry) {
    size_t length = strcspn(entry, ", ");
    bool numeric = length && strspn(entry, "0123456789") == length;
    const gpuhal_device_info *found = NULL;
    for (uint32_t i = 0; i < census->count; i++) {
        const gpuhal_device_info *info = &census->infos[i];
        if (!is_governed(info, rule) ||
            !(numeric ? strtoull(entry, NULL, 10) == number_of(census, rule, i)
                      : uuid_starts_with(info, entry, length)))
            continue;
        if (found)
            return NULL;
        found = info;
    }
    return found;
}

/* As in the drivers, the list ends at the first entry that names no GPU. */
static bool list_shows(const char *list, const ghal_census *census, const ghal_builtin *rule,
                       const gpuhal_device_info *info) {
    for (;;) {
        const gpuhal_device_info *named = resolve(census, rule, list + strspn(list, " "));
        list += strcspn(list, ",");
        if (!named || named == info || !*list++)
            return named == info;
    }
}

/* `owner` is NULL where the vendor's backend cannot be asked. */
static void hide_unlisted(ghal_census *census, const ghal_census *owner, const ghal_builtin *rule,
                          const char *list) {
    for (uint32_t i = 0; i < census->count; i++) {
        gpuhal_device_info *info = &census->infos[i];
        if (is_governed(info, rule) &&
            !(owner ? owner_shows(owner, census, info) : list_shows(list, census, rule, info))) {
            info->usable = false;
            snprintf(info->note, sizeof info->note, "%s hides it", rule->visibility_variable);
        }
    }
}

static ghal_backend *find_owner(const ghal_census *census, const ghal_builtin *rule) {
    for (ghal_backend *at = census->backend->context->backends; at != census->backend;
         at = at->next)
        if (strcmp(at->name, rule->name) == 0)
            return at;
    return NULL;
}

static gpuhal_status apply(ghal_census *census, const ghal_builtin *rule, const char *list) {
    ghal_backend *backend = find_owner(census, rule);
    /* The variable reorders the owner's devices, so their order pairs nothing. */
    GHAL_TRY(ghal_census_identify(census, backend));
    if (!backend) {
        hide_unlisted(census, NULL, rule, list);
        return GPUHAL_OK;
    }
    ghal_census owner;
    gpuhal_status status = ghal_census_take(backend, &owner);
    hide_unlisted(census, status == GPUHAL_OK ? &owner : NULL, rule, list);
    ghal_census_free(&owner);
    return status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY ? status : GPUHAL_OK;
}

static bool applies(const ghal_census *census, const ghal_builtin *rule) {
    for (uint32_t i = 0; i < census->count; i++)
        if (is_governed(&census->infos[i], rule))
            return strcmp(census->backend->name, rule->name) != 0;
    return false;
}

gpuhal_status ghal_census_take_visible(ghal_backend *backend, ghal_census *census) {
    GHAL_TRY(ghal_census_take(backend, census));
    for (const ghal_builtin *rule = ghal_builtins; rule->name; rule++) {
        const char *list = rule->visibility_variable ? getenv(rule->visibility_variable) : NULL;
        if (list && applies(census, rule))
            GHAL_TRY(apply(census, rule, list));
    }
    return GPUHAL_OK;
}
