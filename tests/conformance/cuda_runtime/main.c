#include "program.h"

enum { SKIPPED = 77 };

driver_functions driver;

static bool find_function(const char *name, unsigned version, void **function) {
#if CUDART_VERSION >= 12050
    cudaError_t error =
        cudaGetDriverEntryPointByVersion(name, function, version, cudaEnableLegacyStream, NULL);
#else
    (void)version;
    cudaError_t error = cudaGetDriverEntryPoint(name, function, cudaEnableLegacyStream, NULL);
#endif
    if (error != cudaSuccess || !*function)
        print_error("the driver has no %s\n", name);
    return error == cudaSuccess && *function;
}

int main(void) {
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess || count == 0) {
        print_message("skipped: the CUDA runtime finds no GPU (%s)\n", cudaGetErrorString(error));
        return SKIPPED;
    }
#define FIND_FUNCTION(name, version)                              \
    if (!find_function(#name, version, (void **)&driver.name##_)) \
        return 1;
    DRIVER_FUNCTIONS(FIND_FUNCTION)
    int failures = run_context_tests();
    return failures + run_interop_tests() != 0;
}
