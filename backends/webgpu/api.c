#include "backends/webgpu/api.h"

#include "backends/common/driver.h"
#include "platform/error.h"
#include "platform/library.h"
#include "platform/numbers.h"

/* The release whose headers the build accepts. Structs have changed even between patch releases. */
enum { MAJOR = 27, MINOR = 0, PATCH = 4 };

static gpuhal_status check_version(const webgpu_api *api) {
    __typeof__(wgpuGetVersion) *get_version;
    uint32_t version =
        ghal_library_find(api->library, "wgpuGetVersion", &get_version) ? get_version() : 0;
    if (version >> 8 == (MAJOR << 16 | MINOR << 8 | PATCH))
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                     "wgpu-native is version %u.%u.%u, and this build needs %d.%d.%d",
                     version >> 24, version >> 16 & 0xff, version >> 8 & 0xff, MAJOR, MINOR, PATCH);
}

gpuhal_status ghal_webgpu_api_open(webgpu_api *api) {
#ifdef __APPLE__
    static const char *const names[] = {"libwgpu_native.dylib", NULL};
#else
    static const char *const names[] = {"libwgpu_native.so", NULL};
#endif
    if (ghal_library_open(names, &api->library) != GPUHAL_OK)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "no wgpu-native (%s)", gpuhal_last_error());
    GHAL_TRY(check_version(api));
#define SYMBOL(name) {"wgpu" #name, &api->name},
    const ghal_symbol symbols[] = {WEBGPU_FUNCTIONS(SYMBOL)};
    return ghal_require_symbols(api->library, symbols, GHAL_COUNT(symbols), "wgpu-native lacks");
}

void ghal_webgpu_api_close(webgpu_api *api) {
    ghal_library_close(api->library);
}
