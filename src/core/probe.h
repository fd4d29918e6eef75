/* The devices of an unproven backend are probed once, with the context's self_test, and the result
 * lasts as long as the context. */
#ifndef GHAL_PROBE_H
#define GHAL_PROBE_H

#include "core/device.h"

/* ghal_device_open, for a device that passes or needs no probe. */
gpuhal_status ghal_probe_open(ghal_backend *backend, uint32_t index, gpuhal_device **device);

/* Adds the caveat to the note, and marks a device that failed as unusable. */
void ghal_probe_annotate(const ghal_backend *backend, uint32_t index, gpuhal_device_info *info);

void ghal_probe_forget(ghal_backend *backend);

#endif
