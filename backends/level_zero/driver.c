#include "backends/level_zero/driver.h"

#include "backends/common/driver.h"
#include "platform/error.h"
#include "platform/library.h"
#include "platform/numbers.h"

gpuhal_status ghal_zero_driver_open(zero_driver *driver) {
    static const char *const names[] = {GHAL_LIBRARY_NAME("libze_loader.so.1", "ze_loader.dll"),
                                        NULL};
    if (ghal_library_open(names, &driver->library) != GPUHAL_OK)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "no Level Zero loader (%s)",
                         gpuhal_last_error());
#define SYMBOL(name) {#name, &driver->name},
    const ghal_symbol symbols[] = {ZERO_FUNCTIONS(SYMBOL)};
    GHAL_TRY(
        ghal_require_symbols(driver->library, symbols, GHAL_COUNT(symbols), "the loader lacks"));
    ghal_library_find(driver->library, "zeDevicePciGetPropertiesExt",
                      &driver->zeDevicePciGetPropertiesExt);
    if (ZERO_CALL(driver, zeInit, ZE_INIT_FLAG_GPU_ONLY) != GPUHAL_OK)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "no Level Zero driver has a GPU (%s)",
                         gpuhal_last_error());
    return GPUHAL_OK;
}

void ghal_zero_driver_close(zero_driver *driver) {
    ghal_library_close(driver->library);
}

#define MEANS(code, status) \
    { ZE_RESULT_ERROR_##code, GPUHAL_ERROR_##status, "ZE_RESULT_ERROR_" #code }

static const ghal_vendor_error errors[] = {
    MEANS(DEVICE_LOST, DEVICE_LOST),
    MEANS(DEVICE_REQUIRES_RESET, DEVICE_LOST),
    MEANS(OUT_OF_HOST_MEMORY, OUT_OF_HOST_MEMORY),
    MEANS(OUT_OF_DEVICE_MEMORY, OUT_OF_DEVICE_MEMORY),
    MEANS(MODULE_BUILD_FAILURE, COMPILE),
    MEANS(MODULE_LINK_FAILURE, COMPILE),
    MEANS(INVALID_MODULE_UNLINKED, COMPILE),
    MEANS(INVALID_NATIVE_BINARY, COMPILE),
    MEANS(UNINITIALIZED, UNAVAILABLE),
    MEANS(DEPENDENCY_UNAVAILABLE, UNAVAILABLE),
    MEANS(INSUFFICIENT_PERMISSIONS, UNAVAILABLE),
    MEANS(UNSUPPORTED_FEATURE, UNSUPPORTED),
    MEANS(UNSUPPORTED_SIZE, LIMIT),
    MEANS(INVALID_GROUP_SIZE_DIMENSION, LIMIT),
    MEANS(INVALID_KERNEL_ARGUMENT_SIZE, INVALID_ARGUMENT),
    MEANS(INVALID_ARGUMENT, BACKEND),
    MEANS(INVALID_SYNCHRONIZATION_OBJECT, BACKEND),
    MEANS(UNKNOWN, BACKEND),
};

gpuhal_status ghal_zero_failure(ze_result_t result, const char *call) {
    const ghal_vendor_error *known = ghal_find_vendor_error(errors, GHAL_COUNT(errors), result);
    if (known)
        return gpuhal_fail(known->status, "%s: %s", call, known->name);
    return gpuhal_fail(GPUHAL_ERROR_BACKEND, "%s: Level Zero error 0x%x", call, (unsigned)result);
}
