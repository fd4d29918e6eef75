#include "conformance/kernel_code.h"

#include "ops/launch.h"

extern const ghal_blob conformance_metal_source;

bool take_metal_code(const fixture *f, gpuhal_kernel_desc *desc) {
    if (f->info->dialect != GPUHAL_DIALECT_METAL)
        return false;
    desc->language = GPUHAL_LANGUAGE_METAL;
    desc->flags = GPUHAL_KERNEL_STATIC_CODE;
    desc->code = conformance_metal_source.bytes;
    return true;
}
