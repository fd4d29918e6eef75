#include "backends/hip/objects.h"

#include <hip/hiprtc.h>

#include "backends/common/cuda_hip/compiler.h"

/* The runtime's own release of it. Early ROCm 5 has it inside the runtime. */
static gpuhal_status open_library(const hip_device *device, void **library) {
    static const char *const stems[] = {"libhiprtc.so", "/opt/rocm/lib/libhiprtc.so",
                                        "libamdhip64.so"};
    enum { COUNT = sizeof stems / sizeof *stems };
    char paths[COUNT][48];
    const char *names[COUNT + 1] = {NULL};
    for (int i = 0; i < COUNT; i++) {
        snprintf(paths[i], sizeof paths[i], "%s.%d", stems[i], hip_major_version(device->driver));
        names[i] = paths[i];
    }
    return ghal_library_open(names, library);
}
