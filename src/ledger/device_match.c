#include "ledger/device_match.h"

#include <string.h>
#include <strings.h>

bool ghal_is_gpu(const gpuhal_device_info *info) {
    return info->kind == GPUHAL_DEVICE_DISCRETE || info->kind == GPUHAL_DEVICE_INTEGRATED;
}

bool ghal_has_uuid(const gpuhal_device_info *info) {
    static const uint8_t none[sizeof info->uuid];
    return memcmp(info->uuid, none, sizeof none) != 0;
}

/* One API gives no PCI device id, but a vendor's drivers agree on the name. */
bool ghal_is_same_model(const gpuhal_device_info *a, const gpuhal_device_info *b) {
    if (!ghal_is_gpu(a) || !ghal_is_gpu(b) || !a->vendor_id || a->vendor_id != b->vendor_id)
        return false;
    return a->product_id && b->product_id ? a->product_id == b->product_id
                                          : strcmp(a->name, b->name) == 0;
}

/* The address decides where both have one, since each driver may make up its own UUIDs. */
ghal_device_match ghal_compare_gpus(const gpuhal_device_info *a, const gpuhal_device_info *b) {
    if (!ghal_is_gpu(a) || !ghal_is_gpu(b))
        return GHAL_DIFFERENT_GPU;
    bool have_uuids = ghal_has_uuid(a) && ghal_has_uuid(b);
    bool same_uuid = have_uuids && memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
    if (a->pci_address[0] && b->pci_address[0]) {
        if (strcasecmp(a->pci_address, b->pci_address) != 0)
            return GHAL_DIFFERENT_GPU;
        return same_uuid ? GHAL_SAME_UUID : GHAL_SAME_ADDRESS;
    }
    if (have_uuids)
        return same_uuid ? GHAL_SAME_UUID : GHAL_DIFFERENT_GPU;
    return ghal_is_same_model(a, b) ? GHAL_SAME_MODEL : GHAL_DIFFERENT_GPU;
}
