#include "ops/launch.h"

#include "core/aliases.h"
#include "ops/dialect.h"
#include "ops/early_reads.h"
#include "platform/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { WIDEST_ACCESS = 16 };

uint32_t ghal_bind_bytes(const ghal_op *op, gpuhal_binding *binding, gpuhal_buffer *buffer,
                         uint64_t offset, uint64_t size, gpuhal_access access) {
    uint32_t lead = offset % ghal_max(op->info->binding_alignment, WIDEST_ACCESS);
    *binding = (gpuhal_binding){size ? buffer : NULL, offset - lead, size + lead, access};
    return lead;
}

uint32_t ghal_bind(const ghal_op *op, gpuhal_binding *binding, const ghal_tensor *tensor,
                   gpuhal_access access) {
    uint32_t lead =
        ghal_bind_bytes(op, binding, tensor->buffer, tensor->offset, tensor->span, access);
    return tensor->buffer ? lead / tensor->type->block_bytes : 0;
}

/* Gives absent bindings a buffer, and makes a buffer that is written writable in all its bindings,
 * as some devices require. */
static void settle_bindings(const ghal_op *op, gpuhal_binding *bindings, uint32_t count) {
    const gpuhal_binding *present = bindings;
    while (!present->buffer)
        present++;
    /* Validation takes a binding that the code could write for written, so it repeats an output. */
    const gpuhal_binding *written = present;
    for (uint32_t i = 0; i < count; i++)
        if (bindings[i].buffer && bindings[i].access != GPUHAL_ACCESS_READ)
            written = &bindings[i];
    for (uint32_t i = 0; i < count; i++) {
        if (bindings[i].buffer)
            continue;
        if (bindings[i].access != GPUHAL_ACCESS_READ)
            bindings[i] = *written;
        else
            bindings[i] = (gpuhal_binding){present->buffer, present->offset, present->size,
                                           GPUHAL_ACCESS_READ};
    }
    if (op->info->features & GPUHAL_FEATURE_MIXED_ACCESS)
        return;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; bindings[i].access == GPUHAL_ACCESS_READ && j < count; j++)
            if (bindings[j].access != GPUHAL_ACCESS_READ &&
                ghal_buffers_alias(bindings[i].buffer, bindings[j].buffer, (uint64_t[2]){0}))
                bindings[i].access = GPUHAL_ACCESS_READ_WRITE;
}

static gpuhal_status find_kernel(const ghal_launch *launch, const ghal_kernel *kernel,
                                 uint32_t binding_count, gpuhal_kernel **found) {
    *found = kernel->made;
    if (*found)
        return GPUHAL_OK;
    const ghal_dialect *dialect = launch->op->dialect;
    ghal_kernel_key key = {kernel, dialect->specialises ? launch->variant : 0};
    *found = ghal_builtin_kernel_find(launch->op->device, key);
    if (*found)
        return GPUHAL_OK;
    const ghal_blob *code = kernel->code;
    gpuhal_constant variant = {"VARIANT", key.variant};
    gpuhal_kernel_desc desc = {.struct_size = sizeof desc,
                               .language = kernel->language ? kernel->language : dialect->language,
                               .flags = GPUHAL_KERNEL_STATIC_CODE | dialect->kernel_flags,
                               .code = code ? code->bytes : NULL,
                               .code_size = code ? code->size : 0,
                               .entry = kernel->name,
                               .function = kernel->function,
                               .binding_count = binding_count,
                               .scalar_size = launch->scalar_size,
                               .local_size = {kernel->threads},
                               .constant_count = dialect->specialises,
                               .constants = &variant};
    if (kernel->portable)
        GHAL_TRY(ghal_portable_describe(kernel->portable, launch->op->info, &desc));
    return ghal_builtin_kernel_create(launch->op->device, key, &desc, found);
}

gpuhal_status ghal_launch_grid(const ghal_launch *launch, const ghal_kernel *kernel, uint32_t x,
                               uint32_t y, uint32_t z) {
    const ghal_op *op = launch->op;
    if (!x || !y || !z)
        return GPUHAL_OK;
    if (!op->queue) {
        size_t used = strlen(op->text);
        snprintf(op->text + used, op->text_size - used, "%s%s", used ? "+" : "", kernel->name);
        if (op->needs)
            op->needs->kernels++;
        for (uint32_t i = 0; op->needs && i < launch->binding_count; i++)
            op->needs->largest_binding =
                ghal_max(op->needs->largest_binding, launch->bindings[i].size);
        return GPUHAL_OK;
    }
    ghal_note_writes(launch);
    gpuhal_binding bindings[GPUHAL_MAX_BINDINGS];
    uint32_t count = launch->binding_count;
    memcpy(bindings, launch->bindings, count * sizeof *bindings);
    if (kernel->takes_codebook)
        GHAL_TRY(ghal_bind_codebook(op, &bindings[count++], launch->variant));
    settle_bindings(op, bindings, count);
    gpuhal_dispatch_desc desc = {.struct_size = sizeof desc,
                                 .global_size = {x * kernel->threads, y, z},
                                 .shared_size = launch->shared_size,
                                 .binding_count = count,
                                 .scalar_size = launch->scalar_size,
                                 .bindings = bindings,
                                 .scalars = launch->scalars};
    GHAL_TRY(find_kernel(launch, kernel, count, &desc.kernel));
    return gpuhal_queue_dispatch(op->queue, &desc);
}

gpuhal_status ghal_launch_line(const ghal_launch *launch, const ghal_kernel *kernel,
                               uint64_t groups) {
    if (groups > INT32_MAX)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "%" PRIu64 " workgroups are too many for one op",
                         groups);
    if (!groups)
        return GPUHAL_OK;
    *(uint32_t *)launch->scalars = (uint32_t)groups;
    uint64_t widest =
        ghal_min(launch->op->info->max_workgroup_count[0], UINT32_MAX / kernel->threads);
    uint64_t lines = ghal_divide_up(groups, widest);
    return ghal_launch_grid(launch, kernel, (uint32_t)ghal_divide_up(groups, lines),
                            (uint32_t)lines, 1);
}

bool ghal_has_threads(const ghal_op *op) {
    return op->dialect->portable->threads == PORTABLE_THREADS;
}
