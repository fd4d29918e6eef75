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
static bool owner_shows(const ghal_enumeration *owner, const ghal_enumeration *enumeration,
                        const gpuhal_device_info *info) {
    uint32_t candidates = 0;
    for (uint32_t i = 0; i < owner->count; i++) {
        ghal_device_match match = ghal_compare_gpus(&owner->infos[i], info);
        if (match > GHAL_SAME_MODEL)
            return true;
        candidates += match == GHAL_SAME_MODEL;
    }
    return candidates && candidates >= ghal_enumeration_count_alike(enumeration, info);
}

/* A GPU's number is its place among the vendor's by PCI address, or else in the driver's order. */
static uint32_t number_of(const ghal_enumeration *enumeration, const ghal_builtin *rule,
                          uint32_t index) {
    uint32_t number = 0;
    for (uint32_t i = 0; i < enumeration->count; i++) {
        int order =
            strcasecmp(enumeration->infos[i].pci_address, enumeration->infos[index].pci_address);
        number += is_governed(&enumeration->infos[i], rule) && (order ? order < 0 : i < index);
    }
    return number;
}

static bool uuid_starts_with(const gpuhal_device_info *info, const char *entry, size_t length) {
    char text[GHAL_UUID_TEXT_SIZE];
    ghal_format_uuid(text, "GPU", info->uuid);
    return ghal_has_uuid(info) && length > strlen("GPU-") && strncasecmp(text, entry, length) == 0;
}

/* The one GPU that an entry, a number or the start of a UUID, stands for; or NULL. */
static const gpuhal_device_info *resolve(const ghal_enumeration *enumeration,
                                         const ghal_builtin *rule, const char *entry) {
    size_t length = strcspn(entry, ", ");
    bool numeric = length && strspn(entry, "0123456789") == length;
    const gpuhal_device_info *found = NULL;
    for (uint32_t i = 0; i < enumeration->count; i++) {
        const gpuhal_device_info *info = &enumeration->infos[i];
        if (!is_governed(info, rule) ||
            !(numeric ? strtoull(entry, NULL, 10) == number_of(enumeration, rule, i)
                      : uuid_starts_with(info, entry, length)))
            continue;
        if (found)
            return NULL;
        found = info;
    }
    return found;
}

/* As in the drivers, the list ends at the first entry that names no GPU. */
static bool list_shows(const char *list, const ghal_enumeration *enumeration,
                       const ghal_builtin *rule, const gpuhal_device_info *info) {
    for (;;) {
        const gpuhal_device_info *named = resolve(enumeration, rule, list + strspn(list, " "));
        list += strcspn(list, ",");
        if (!named || named == info || !*list++)
            return named == info;
    }
}

/* `owner` is NULL where the vendor's backend cannot be asked. */
static void hide_unlisted(ghal_enumeration *enumeration, const ghal_enumeration *owner,
                          const ghal_builtin *rule, const char *list) {
    for (uint32_t i = 0; i < enumeration->count; i++) {
        gpuhal_device_info *info = &enumeration->infos[i];
        if (is_governed(info, rule) && !(owner ? owner_shows(owner, enumeration, info)
                                               : list_shows(list, enumeration, rule, info))) {
            info->usable = false;
            snprintf(info->note, sizeof info->note, "%s hides it", rule->visibility_variable);
        }
    }
}

static ghal_backend *find_owner(const ghal_enumeration *enumeration, const ghal_builtin *rule) {
    for (ghal_backend *at = enumeration->backend->context->backends; at != enumeration->backend;
         at = at->next)
        if (strcmp(at->name, rule->name) == 0)
            return at;
    return NULL;
}

static gpuhal_status apply(ghal_enumeration *enumeration, const ghal_builtin *rule,
                           const char *list) {
    ghal_backend *backend = find_owner(enumeration, rule);
    /* The variable reorders the owner's devices, so their order pairs nothing. */
    GHAL_TRY(ghal_enumeration_identify(enumeration, backend));
    if (!backend) {
        hide_unlisted(enumeration, NULL, rule, list);
        return GPUHAL_OK;
    }
    ghal_enumeration owner;
    gpuhal_status status = ghal_enumerate(backend, &owner);
    hide_unlisted(enumeration, status == GPUHAL_OK ? &owner : NULL, rule, list);
    ghal_enumeration_free(&owner);
    return status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY ? status : GPUHAL_OK;
}

static bool applies(const ghal_enumeration *enumeration, const ghal_builtin *rule) {
    for (uint32_t i = 0; i < enumeration->count; i++)
        if (is_governed(&enumeration->infos[i], rule))
            return strcmp(enumeration->backend->name, rule->name) != 0;
    return false;
}

gpuhal_status ghal_enumerate_visible(ghal_backend *backend, ghal_enumeration *enumeration) {
    GHAL_TRY(ghal_enumerate(backend, enumeration));
    for (const ghal_builtin *rule = ghal_builtins; rule->name; rule++) {
        const char *list = rule->visibility_variable ? getenv(rule->visibility_variable) : NULL;
        if (list && applies(enumeration, rule))
            GHAL_TRY(apply(enumeration, rule, list));
    }
    return GPUHAL_OK;
}
