#include "core/duplicates.h"

#include <string.h>

static bool is_anonymous(const gpuhal_device_info *info) {
    return !ghal_has_uuid(info) && !info->pci_address[0];
}

uint32_t ghal_census_count_alike(const ghal_census *census, const gpuhal_device_info *info) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < census->count; i++)
        count += ghal_is_same_model(&census->infos[i], info);
    return count;
}

static const gpuhal_device_info *find_counterpart(const ghal_census *census, uint32_t index,
                                                  const ghal_census *peer) {
    const gpuhal_device_info *info = &census->infos[index];
    if (ghal_census_count_alike(census, info) != ghal_census_count_alike(peer, info))
        return NULL;
    uint32_t position =
        ghal_census_count_alike(&(ghal_census){.count = index, .infos = census->infos}, info);
    for (uint32_t i = 0; i < peer->count; i++)
        if (ghal_is_same_model(&peer->infos[i], info) && position-- == 0)
            return &peer->infos[i];
    return NULL;
}

static void borrow_identities(ghal_census *census, const ghal_census *peer) {
    for (uint32_t i = 0; i < census->count; i++) {
        gpuhal_device_info *info = &census->infos[i];
        const gpuhal_device_info *known =
            is_anonymous(info) ? find_counterpart(census, i, peer) : NULL;
        if (known) {
            memcpy(info->uuid, known->uuid, sizeof info->uuid);
            memcpy(info->pci_address, known->pci_address, sizeof info->pci_address);
        }
    }
}

static bool has_anonymous_gpu(const ghal_census *census) {
    for (uint32_t i = 0; i < census->count; i++)
        if (ghal_is_gpu(&census->infos[i]) && census->infos[i].vendor_id &&
            is_anonymous(&census->infos[i]))
            return true;
    return false;
}

gpuhal_status ghal_census_identify(ghal_census *census, const ghal_backend *excluded) {
    for (ghal_backend *at = census->backend->context->backends;
         at != census->backend && has_anonymous_gpu(census); at = at->next) {
        if (at == excluded)
            continue;
        ghal_census peer;
        gpuhal_status status = ghal_census_take(at, &peer);
        if (status == GPUHAL_OK)
            borrow_identities(census, &peer);
        ghal_census_free(&peer);
        if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
            return status;
    }
    return GPUHAL_OK;
}

static bool is_claimed(const gpuhal_device_info *infos, size_t first, size_t count,
                       const char *original) {
    for (size_t i = first; i < count; i++)
        if (strcmp(infos[i].duplicate_of, original) == 0)
            return true;
    return false;
}

static void find_original(gpuhal_device_info *infos, size_t first, size_t count, size_t index,
                          ghal_device_match match) {
    gpuhal_device_info *info = &infos[index];
    for (size_t i = 0; i < first && !info->duplicate_of[0]; i++) {
        const char *original = infos[i].duplicate_of[0] ? infos[i].duplicate_of : infos[i].id;
        if (infos[i].usable && ghal_compare_gpus(&infos[i], info) == match &&
            !is_claimed(infos, first, count, original))
            memcpy(info->duplicate_of, original, sizeof info->duplicate_of);
    }
}

/* Strongest evidence first, so that a guess never takes an original from a certain match. */
void ghal_mark_duplicates(gpuhal_device_info *infos, size_t first, size_t count) {
    for (int match = GHAL_SAME_UUID; match > GHAL_DIFFERENT_GPU; match--)
        for (size_t i = first; i < count; i++)
            if (infos[i].usable)
                find_original(infos, first, count, i, (ghal_device_match)match);
}
