#include "core/handles.h"

#include "core/builtins.h"
#include "kernels/dialects/signature.h"
#include "platform/descriptor.h"

#include <string.h>

const gpuhal_portable_code *ghal_portable_code_for(const gpuhal_portable_desc *portable,
                                                   const gpuhal_device_info *info) {
    for (uint32_t i = 0; i < portable->code_count; i++) {
        const gpuhal_portable_code *code = &portable->codes[i];
        if (code->dialect == info->dialect &&
            (!code->architecture || strcmp(code->architecture, info->architecture) == 0))
            return code;
    }
    return NULL;
}

gpuhal_status ghal_portable_describe(const gpuhal_portable_desc *portable,
                                     const gpuhal_device_info *info, gpuhal_kernel_desc *desc) {
    const gpuhal_portable_code *code = ghal_portable_code_for(portable, info);
    if (!code || code->absence)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "the kernel %s was built without code for %s: %s", portable->name,
                         info->id,
                         code ? code->absence : "the device has no dialect that the build knew");
    desc->language = code->language;
    desc->flags = GPUHAL_KERNEL_STATIC_CODE | code->flags;
    desc->code = code->code;
    desc->code_size = code->code_size;
    desc->entry = portable->entry;
    desc->function = code->function;
    desc->local_size[0] = code->threads;
    return GPUHAL_OK;
}

static gpuhal_status check_desc(const gpuhal_portable_desc *d) {
    GHAL_REQUIRE(d->name && d->entry && d->codes && d->binding_names && d->binding_count &&
                     d->scalar_size && d->scalar_size % sizeof(uint32_t) == 0,
                 "the descriptor is not one that gpuhal_add_kernels wrote");
    GHAL_REQUIRE(!d->weight_offset ||
                     (d->weight_binding < d->binding_count && d->weight_offset < d->scalar_size &&
                      d->scalar_size - d->weight_offset >= SOURCE_WEIGHT_SIZE),
                 "the weight of %s is outside its bindings or scalars", d->name);
    return GPUHAL_OK;
}

static gpuhal_status build(gpuhal_device *device, const gpuhal_portable_desc *portable,
                           bool specialises, uint32_t type, gpuhal_kernel **kernel) {
    gpuhal_constant variant = {"VARIANT", type};
    gpuhal_kernel_desc desc = {.struct_size = sizeof desc,
                               .binding_count = portable->binding_count + specialises,
                               .scalar_size = portable->scalar_size,
                               .constant_count = specialises,
                               .constants = &variant};
    GHAL_TRY(ghal_portable_describe(portable, &device->info, &desc));
    GHAL_TRY(ghal_kernel_create(device, desc, kernel));
    (*kernel)->key.variant = type;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_kernel_create_portable(gpuhal_device *device, const gpuhal_portable_desc *desc,
                                            gpuhal_kernel **kernel) {
    GHAL_REQUIRE_GIVEN(kernel);
    *kernel = NULL;
    GHAL_REQUIRE_GIVEN(device);
    GHAL_REQUIRE_GIVEN(desc);
    GHAL_TRY(ghal_device_check(device));
    gpuhal_portable_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    GHAL_TRY(check_desc(&d));
    const ghal_builtin *dialect = ghal_builtin_for(device->info.dialect);
    bool specialises = d.weight_offset && dialect->specialises_decoders;
    GHAL_TRY(build(device, &d, specialises, 0, kernel));
    (*kernel)->portable = (ghal_portable_kernel){desc, d, specialises};
    if (device->info.kind == GPUHAL_DEVICE_SOFTWARE && dialect->sources_may_divide_by_zero) {
        (*kernel)->may_divide = true;
        ghal_division_handler_retain();
    }
    return GPUHAL_OK;
}

/* The builds form a chain, which only grows and so is read without a lock. */
gpuhal_status ghal_portable_variant(gpuhal_kernel *kernel, uint32_t type, gpuhal_kernel **variant) {
    gpuhal_kernel *found = kernel;
    while (kernel->portable.specialises && found->key.variant != type) {
        gpuhal_kernel *_Atomic *link = &found->portable.next_variant;
        if (!*link) {
            gpuhal_kernel *made, *none = NULL;
            GHAL_TRY(build(kernel->object.device, &kernel->portable.desc, true, type, &made));
            if (!atomic_compare_exchange_strong(link, &none, made))
                gpuhal_kernel_release(made);
        }
        found = *link;
    }
    *variant = found;
    return GPUHAL_OK;
}
