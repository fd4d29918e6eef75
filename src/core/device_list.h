/* Lists of devices, for the library's own use. */
#ifndef GHAL_DEVICE_LIST_H
#define GHAL_DEVICE_LIST_H

#include <gpuhal/device.h>

struct gpuhal_device_list {
    gpuhal_context *context;
    gpuhal_device_info *infos;
    size_t count;
    size_t capacity;
};

enum {
    GHAL_LIST_NO_MEMORY = 1 << 30,        /* ask no device for its free memory */
    GHAL_LIST_DEFAULT_BACKENDS = 1 << 29, /* even a list of all omits those that must be named */
};

gpuhal_status ghal_device_list_create(gpuhal_context *context, const char *backend, uint32_t flags,
                                      gpuhal_device_list **list);

/* The devices that a name could stand for, unusable ones too, and at least one: that of an id, or
 * those that a backend, or NULL, would be opened as. */
gpuhal_status ghal_device_list_named(gpuhal_context *context, const char *name,
                                     gpuhal_device_list **list);

#endif
