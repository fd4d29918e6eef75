/* The compiler's options, by what the device has. */
#include "backends/opencl/query.h"

static bool has_subgroups(const opencl_adapter *adapter) {
    return has(adapter, "cl_khr_subgroups") || has(adapter, "cl_intel_subgroups") ||
           (read_version(adapter, CL_DEVICE_VERSION) >= 21 &&
            read_uint(adapter, CL_DEVICE_MAX_NUM_SUB_GROUPS));
}

void ghal_opencl_build_options(const opencl_adapter *adapter, char *options, size_t size) {
    bool dot = has(adapter, "cl_khr_integer_dot_product");
    bool subgroups = has_subgroups(adapter);
    const char *language = "1.2";
    if ((dot || subgroups) && read_version(adapter, CL_DEVICE_VERSION) >= 30)
        language = "3.0";
    else if (subgroups && read_version(adapter, CL_DEVICE_OPENCL_C_VERSION) >= 20)
        language = "2.0";
    else
        subgroups = has(adapter, "cl_intel_subgroups");
    /* Some drivers print their count of warnings. */
    snprintf(options, size,
             "-w -cl-std=CL%s -DGPUHAL_SUBGROUPS=%d -DGPUHAL_INTEGER_DOT=%d -DGPUHAL_NVIDIA=%u",
             language, subgroups, dot, nvidia_architecture(adapter));
}
