#include "core/handles.h"

#include "core/builtins.h"
#include "platform/descriptor.h"

#include <stdio.h>
#include <string.h>

enum { DEFAULT_LOCAL_SIZE = 64, MAX_CONSTANTS = 256 };

static void destroy_kernel(ghal_object *object) {
    const gpuhal_kernel *kernel = (gpuhal_kernel *)object;
    object->device->backend->kernel.destroy(kernel->impl);
    if (kernel->may_divide)
        ghal_division_handler_release();
    gpuhal_kernel_release(kernel->portable.next_variant);
}

static gpuhal_status check_local_size(const gpuhal_device_info *info, uint32_t local_size[3]) {
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (!local_size[axis])
            local_size[axis] = axis ? 1 : DEFAULT_LOCAL_SIZE;
        threads *= local_size[axis];
        if (local_size[axis] > info->max_workgroup_size[axis] ||
            threads > info->max_workgroup_threads)
            return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                             "local_size[%d] is %u; %s allows %u there, and %u threads in all",
                             axis, local_size[axis], info->id, info->max_workgroup_size[axis],
                             info->max_workgroup_threads);
    }
    return GPUHAL_OK;
}

static gpuhal_status check_code(gpuhal_kernel_desc *desc) {
    if (desc->language == GPUHAL_LANGUAGE_HOST) {
        GHAL_REQUIRE(desc->function, "a host kernel needs a function");
        desc->entry = desc->entry ? desc->entry : "host function";
        return GPUHAL_OK;
    }
    GHAL_REQUIRE(desc->code, "a kernel needs code");
    GHAL_REQUIRE(desc->entry, "a kernel needs an entry name");
    if (!desc->code_size) {
        GHAL_REQUIRE(desc->language != GPUHAL_LANGUAGE_CUBIN &&
                         desc->language != GPUHAL_LANGUAGE_HSACO &&
                         desc->language != GPUHAL_LANGUAGE_SPIRV,
                     "binary code needs a code_size");
        desc->code_size = strlen(desc->code);
    }
    return GPUHAL_OK;
}

static gpuhal_status check_scalar_size(uint32_t size, uint32_t most) {
    if (size > most)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "the kernel has %u bytes of scalars; the most is %u",
                         size, most);
    return GPUHAL_OK;
}

static gpuhal_status check_kernel(const gpuhal_device_info *info, gpuhal_kernel_desc *desc) {
    GHAL_TRY(check_code(desc));
    GHAL_TRY(check_scalar_size(desc->scalar_size, GPUHAL_MAX_PORTABLE_SCALAR_SIZE));
    bool spills = ghal_spills(desc->scalar_size);
    if ((uint64_t)desc->binding_count + spills > info->max_bindings)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "the kernel has %u bindings%s; %s allows %u",
                         desc->binding_count, spills ? ", and one for its scalars" : "", info->id,
                         info->max_bindings);
    if (desc->constant_count > MAX_CONSTANTS)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "the kernel has %u constants; the most is %d",
                         desc->constant_count, MAX_CONSTANTS);
    GHAL_REQUIRE(desc->constants || !desc->constant_count, "constants is NULL");
    for (uint32_t i = 0; i < desc->constant_count; i++)
        GHAL_REQUIRE(desc->constants[i].name && *desc->constants[i].name, "constant %u has no name",
                     i);
    return check_local_size(info, desc->local_size);
}

static gpuhal_status build(gpuhal_device *device, const gpuhal_kernel_desc *desc, void **impl) {
    ghal_driver_guard *guard;
    GHAL_TRY(ghal_driver_guard_for(device->backend, &guard));
    gpuhal_status status = device->backend->device.create_kernel(device->impl, desc, impl);
    ghal_driver_guard_end(guard);
    return status;
}

gpuhal_status ghal_kernel_create(gpuhal_device *device, gpuhal_kernel_desc d,
                                 gpuhal_kernel **kernel) {
    GHAL_TRY(ghal_device_check(device));
    GHAL_TRY(check_kernel(&device->info, &d));

    gpuhal_kernel *made = ghal_object_create(device, sizeof *made, destroy_kernel);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->binding_count = d.binding_count;
    made->scalar_size = d.scalar_size;
    if (ghal_spills(d.scalar_size))
        ghal_spill_adapt_kernel(&d, made);
    gpuhal_status status = build(device, &d, &made->impl);
    if (ghal_device_note(device, status) != GPUHAL_OK)
        return ghal_object_abandon(&made->object, status);
    memcpy(made->local_size, d.local_size, sizeof d.local_size);
    snprintf(made->name, sizeof made->name, "%s", d.entry);
    *kernel = made;
    return GPUHAL_OK;
}

/* Errs towards yes: a directive may bring in more code. The library's kernels never divide by zero.
 */
static bool may_divide_on_a_cpu(const gpuhal_device *device, const gpuhal_kernel_desc *desc) {
    if (device->info.kind != GPUHAL_DEVICE_SOFTWARE || !desc->code ||
        !ghal_builtin_for(device->info.dialect)->sources_may_divide_by_zero)
        return false;
    size_t size = desc->code_size ? desc->code_size : strlen(desc->code);
    return memchr(desc->code, '/', size) || memchr(desc->code, '%', size) ||
           memchr(desc->code, '#', size);
}

gpuhal_status gpuhal_kernel_create(gpuhal_device *device, const gpuhal_kernel_desc *desc,
                                   gpuhal_kernel **kernel) {
    GHAL_REQUIRE_GIVEN(kernel);
    *kernel = NULL;
    GHAL_REQUIRE_GIVEN(device);
    GHAL_REQUIRE_GIVEN(desc);
    gpuhal_kernel_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    GHAL_REQUIRE_FLAGS(d.flags,
                       GPUHAL_KERNEL_STATIC_CODE | GPUHAL_KERNEL_OVERLAP | GPUHAL_KERNEL_OFFSETS);
    GHAL_TRY(check_scalar_size(d.scalar_size, GPUHAL_MAX_SCALAR_SIZE));
    GHAL_TRY(ghal_kernel_create(device, d, kernel));
    (*kernel)->may_divide = may_divide_on_a_cpu(device, &d);
    if ((*kernel)->may_divide)
        ghal_division_handler_retain();
    return GPUHAL_OK;
}

void gpuhal_kernel_release(gpuhal_kernel *kernel) {
    ghal_object_release((ghal_object *)kernel);
}

uint64_t gpuhal_kernel_native(const gpuhal_kernel *kernel) {
    if (!ghal_object_is_live((const ghal_object *)kernel))
        return 0;
    const gpuhal_kernel_vtable *vtable = &kernel->object.device->backend->kernel;
    return vtable->native ? vtable->native(kernel->impl) : 0;
}
