#include "conformance/kernel_code.h"

#include "ops/launch.h"

#include <string.h>

extern const ghal_blob conformance_opencl_source, conformance_opencl_spirv;

static const ghal_blob *code_for(gpuhal_dialect dialect) {
#ifdef WITH_LEVEL_ZERO
    if (dialect == GPUHAL_DIALECT_LEVEL_ZERO)
        return &conformance_opencl_spirv;
#endif
    return dialect == GPUHAL_DIALECT_OPENCL ? &conformance_opencl_source : NULL;
}

bool take_opencl_code(const fixture *f, gpuhal_kernel_desc *desc) {
    const ghal_blob *code = code_for(f->info->dialect);
    if (!code)
        return false;
    bool is_source = code == &conformance_opencl_source;
    desc->language = is_source ? GPUHAL_LANGUAGE_OPENCL_C : GPUHAL_LANGUAGE_SPIRV;
    desc->flags = GPUHAL_KERNEL_STATIC_CODE;
    desc->code = code->bytes;
    desc->code_size = is_source ? 0 : code->size;
    if (strcmp(desc->entry, "mix") == 0) /* the name of a built-in function */
        desc->entry = "combine";
    return true;
}
