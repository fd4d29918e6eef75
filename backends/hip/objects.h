/* The HIP backend's device. Its other objects are those in backends/common/cuda_hip. */
#ifndef GHAL_HIP_OBJECTS_H
#define GHAL_HIP_OBJECTS_H

#include <gpuhal/backend.h>

#include "backends/common/modules.h"
#include "backends/hip/driver.h"

typedef struct hip_device {
    const hip_driver *driver;
    gpuhal_context *context;
    int ordinal;
    hip_target target;
    uint32_t max_shared_size;
    ghal_modules modules;
} hip_device;

/* Makes the device current, and returns the one for hip_leave to put back. HIP's own context stack
 * would not do: popping it leaves the pushed device current. */
static inline int hip_enter(const hip_device *device) {
    int previous = device->ordinal;
    device->driver->hipGetDevice(&previous);
    if (previous != device->ordinal)
        device->driver->hipSetDevice(device->ordinal);
    return previous;
}

static inline gpuhal_status hip_leave(const hip_device *device, int previous,
                                      gpuhal_status status) {
    if (previous != device->ordinal)
        device->driver->hipSetDevice(previous);
    return status;
}

#define EITHER(cuda, hip) hip
#define API(name) ghal_hip_##name
#define CUDA_HIP_CALL(device, cuda, hip, ...) HIP_CALL((device)->driver, hip, __VA_ARGS__)
#define cuda_hip_enter hip_enter
#define cuda_hip_leave hip_leave
typedef hip_device cuda_hip_device;
typedef int cuda_hip_scope;

#include "backends/common/cuda_hip/objects.h"

/* The runtime checks the dynamic part alone, and the GPU faults if the two together are too large.
 */
gpuhal_status ghal_hip_check_shared_size(const gpuhal_command *command);

#endif
