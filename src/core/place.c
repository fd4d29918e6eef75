#include "core/place.h"

#include "core/likeness.h"

#include <string.h>

ghal_place ghal_place_of(const gpuhal_device_info *info) {
    ghal_place place = {.vendor_id = info->vendor_id,
                        .product_id = info->product_id,
                        .kind = info->kind,
                        .in_host_memory =
                            !ghal_is_gpu(info) || (info->features & GPUHAL_FEATURE_UNIFIED_MEMORY)};
    memcpy(place.id, info->id, sizeof place.id - 1);
    memcpy(place.name, info->name, sizeof place.name - 1);
    memcpy(place.pci_address, info->pci_address, sizeof place.pci_address - 1);
    memcpy(place.uuid, info->uuid, sizeof place.uuid);
    return place;
}

static gpuhal_device_info info_of(const ghal_place *place) {
    gpuhal_device_info info = {.vendor_id = place->vendor_id,
                               .product_id = place->product_id,
                               .kind = (gpuhal_device_kind)place->kind};
    memcpy(info.name, place->name, sizeof info.name);
    memcpy(info.pci_address, place->pci_address, sizeof info.pci_address);
    memcpy(info.uuid, place->uuid, sizeof info.uuid);
    return info;
}

/* Within a backend an index can differ between processes, and a GPU's partitions share its address.
 * Across backends, two cards that nothing tells apart count as one, which errs on the safe side. */
bool ghal_same_device(const ghal_place *a, const ghal_place *b) {
    gpuhal_device_info left = info_of(a);
    gpuhal_device_info right = info_of(b);
    if (strncmp(a->id, b->id, strcspn(a->id, ":") + 1) != 0)
        return ghal_compare_gpus(&left, &right) != GHAL_DIFFERENT_GPU;
    if (ghal_has_uuid(&left) && ghal_has_uuid(&right))
        return memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
    if (a->pci_address[0] && b->pci_address[0])
        return strcmp(a->pci_address, b->pci_address) == 0;
    return strcmp(a->id, b->id) == 0;
}

bool ghal_same_pool(const ghal_place *a, const ghal_place *b) {
    return (a->in_host_memory && b->in_host_memory) || ghal_same_device(a, b);
}
