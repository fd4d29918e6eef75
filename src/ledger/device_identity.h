/* Enough of a device's description to recognise it from another backend or process. The ledger
 * stores it as it is. */
#ifndef GHAL_DEVICE_IDENTITY_H
#define GHAL_DEVICE_IDENTITY_H

#include <gpuhal/device.h>

typedef struct ghal_device_identity {
    char id[48];
    char name[128];
    char pci_address[16];
    uint8_t uuid[16];
    uint32_t vendor_id;
    uint32_t product_id;
    uint32_t kind;
    uint32_t in_host_memory;
} ghal_device_identity;

ghal_device_identity ghal_device_identity_of(const gpuhal_device_info *info);
/* One piece of hardware, through any backend. */
bool ghal_same_device(const ghal_device_identity *a, const ghal_device_identity *b);
/* That, or two that both use the host's memory. */
bool ghal_same_pool(const ghal_device_identity *a, const ghal_device_identity *b);

#endif
