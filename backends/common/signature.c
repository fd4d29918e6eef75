#include "backends/common/signature.h"

#include "platform/error.h"
#include "platform/numbers.h"

gpuhal_status ghal_signature_match(ghal_signature *signature, const gpuhal_kernel_desc *desc,
                                   uint32_t count) {
    bool offsets = desc->flags & GPUHAL_KERNEL_OFFSETS;
    uint32_t given = desc->binding_count * (offsets ? 2 : 1) + !!desc->scalar_size;
    *signature = (ghal_signature){.takes_offsets = offsets, .takes_shared = count == given + 1};
    return count == given || signature->takes_shared ? GPUHAL_OK
                                                     : ghal_signature_refuse(desc, count);
}

gpuhal_status ghal_signature_refuse(const gpuhal_kernel_desc *desc, uint32_t count) {
    return GHAL_FAIL(
        GPUHAL_ERROR_INVALID_ARGUMENT,
        "the %u parameters of %s do not fit %u bindings%s, then one block of %u bytes of "
        "scalars, then perhaps a local pointer",
        count, desc->entry, desc->binding_count,
        desc->flags & GPUHAL_KERNEL_OFFSETS ? " with their offsets" : "", desc->scalar_size);
}

uint32_t ghal_signature_arguments(ghal_signature signature, const gpuhal_command *dispatch,
                                  const ghal_bound_memory *bindings,
                                  ghal_argument arguments[GHAL_MAX_ARGUMENTS]) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < dispatch->range_count; i++) {
        arguments[count++] = (ghal_argument){sizeof bindings[i].memory, &bindings[i].memory};
        if (signature.takes_offsets)
            arguments[count++] = (ghal_argument){sizeof bindings[i].offset, &bindings[i].offset};
    }
    if (dispatch->scalar_size)
        arguments[count++] = (ghal_argument){dispatch->scalar_size, dispatch->scalars};
    if (signature.takes_shared) /* drivers refuse a size of zero */
        arguments[count++] = (ghal_argument){(size_t)ghal_max(dispatch->shared_size, 1), NULL};
    return count;
}
