#include "conformance/kernel_code.h"

void take_code(const fixture *f, gpuhal_kernel_desc *desc) {
    if (f->info->dialect == GPUHAL_DIALECT_HOST)
        return;
    desc->function = NULL;
    if (!take_hip_code(f, desc) && !take_metal_code(f, desc) && !take_opencl_code(f, desc) &&
        !take_ptx_code(f, desc) && !take_spirv_code(f, desc) && !take_wgsl_code(f, desc))
        skip_because("the suite has no kernels in %s's language", f->info->id);
}
