#include "backends/hip/driver.h"

#include "backends/common/driver.h"
#include "platform/error.h"
#include "platform/library.h"
#include "platform/numbers.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_ROCM = 5, NEWEST_ROCM = 7 };

static gpuhal_status start(hip_driver *driver) {
    const char *properties = "hipGetDevicePropertiesR0600";
    if (!ghal_library_find(driver->library, properties, &driver->get_properties))
        properties = "hipGetDeviceProperties";
#define SYMBOL(name) {#name, &driver->name},
    const ghal_symbol symbols[] = {{properties, &driver->get_properties}, HIP_FUNCTIONS(SYMBOL)};
    GHAL_TRY(ghal_require_symbols(driver->library, symbols, GHAL_COUNT(symbols),
                                  "the HIP runtime lacks"));

    hipError_t result = driver->hipGetDeviceCount(&driver->device_count);
    if (result == hipErrorNoDevice || (result == hipSuccess && !driver->device_count))
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                         "no device: the HIP runtime finds no AMD GPU that this user may use");
    if (hip_check(driver, result, "hipGetDeviceCount") != GPUHAL_OK ||
        HIP_CALL(driver, hipRuntimeGetVersion, &driver->version) != GPUHAL_OK)
        return GPUHAL_ERROR_UNAVAILABLE;
    int major = hip_major_version(driver);
    if (major < OLDEST_ROCM || major > NEWEST_ROCM)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                         "the HIP runtime is of ROCm %d, and this library knows %d to %d", major,
                         OLDEST_ROCM, NEWEST_ROCM);
    return GPUHAL_OK;
}

gpuhal_status ghal_hip_driver_open(hip_driver *driver) {
    static const char *const names[] = {"libamdhip64.so.7",
                                        "libamdhip64.so.6",
                                        "libamdhip64.so.5",
                                        "libamdhip64.so",
                                        "/opt/rocm/lib/libamdhip64.so",
                                        NULL};
    /* The application's streams and pointers mean nothing to a second release of the runtime. */
    if (!ghal_library_open_loaded(names, &driver->library) &&
        ghal_library_open(names, &driver->library) != GPUHAL_OK)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "no HIP runtime of ROCm %d to %d (%s)",
                         OLDEST_ROCM, NEWEST_ROCM, gpuhal_last_error());
    gpuhal_status status = start(driver);
    if (status != GPUHAL_OK)
        ghal_hip_driver_close(driver);
    return status;
}

void ghal_hip_driver_close(hip_driver *driver) {
    ghal_library_close(driver->library);
}

/* Only hipDeviceProp_t has the target, and at a place that moves. In every release the struct is
 * under 2 KiB and starts with the product's name, and the target is the only "gfx" after that. */
gpuhal_status ghal_hip_target(const hip_driver *driver, int device, hip_target *target) {
    enum { NAME_SIZE = 256, ROOM = 8192 };
    _Static_assert(sizeof(hipDeviceProp_t) < ROOM / 2, "the properties have outgrown their room");
    _Alignas(16) char properties[ROOM] = "";
    GHAL_TRY(
        hip_check(driver, driver->get_properties(properties, device), "hipGetDeviceProperties"));
    for (size_t at = NAME_SIZE; at < ROOM - sizeof target->id; at += sizeof(int)) {
        if (memcmp(properties + at, "gfx", 3) == 0 && isdigit((unsigned char)properties[at + 3])) {
            snprintf(target->id, sizeof target->id, "%.*s", (int)sizeof target->id - 1,
                     properties + at);
            return GPUHAL_OK;
        }
    }
    return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "the HIP runtime names no gfx target for it");
}

static gpuhal_status status_of(hipError_t result) {
    switch (result) {
    case hipErrorOutOfMemory:
        return GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY;
    case hipErrorInvalidConfiguration:
    case hipErrorLaunchOutOfResources:
        return GPUHAL_ERROR_LIMIT;
    case hipErrorInvalidImage:
    case hipErrorInvalidKernelFile:
    case hipErrorInvalidSource:
    case hipErrorNoBinaryForGpu:
    case hipErrorSharedObjectInitFailed:
    case hipErrorSharedObjectSymbolNotFound:
        return GPUHAL_ERROR_COMPILE;
    case hipErrorAssert:
    case hipErrorContextIsDestroyed:
    case hipErrorDeinitialized:
    case hipErrorECCNotCorrectable:
    case hipErrorIllegalAddress:
    case hipErrorLaunchFailure:
    case hipErrorLaunchTimeOut:
        return GPUHAL_ERROR_DEVICE_LOST;
    default:
        return GPUHAL_ERROR_BACKEND;
    }
}

gpuhal_status ghal_hip_failure(const hip_driver *driver, hipError_t result, const char *call) {
    /* The thread's last error is the application's too, which would take this one for its own. */
    driver->hipGetLastError();
    return gpuhal_fail(status_of(result), "%s: %s (%s)", call, driver->hipGetErrorString(result),
                       driver->hipGetErrorName(result));
}
