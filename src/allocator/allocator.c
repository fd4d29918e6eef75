/* An allocator's lifetime, and that of the reservations it holds. */
#include "allocator/allocator.h"

#include "core/device_list.h"
#include "platform/descriptor.h"

#include <string.h>

gpuhal_status gpuhal_allocator_create(gpuhal_context *context, const gpuhal_allocator_desc *desc,
                                      gpuhal_allocator **allocator) {
    GHAL_REQUIRE_GIVEN(allocator);
    *allocator = NULL;
    GHAL_REQUIRE_GIVEN(context);
    GHAL_TRY(ghal_context_check(context));
    gpuhal_allocator_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    ghal_backend *backend = NULL;
    if (d.backend) {
        GHAL_TRY(ghal_backend_find(context, d.backend, strlen(d.backend), &backend));
        GHAL_TRY(ghal_backend_start(backend));
    }
    gpuhal_allocator *made = gpuhal_host_allocate(context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    atomic_init(&made->references, 1);
    made->context = context;
    made->backend = backend ? backend->name : NULL;
    made->headroom = d.headroom;
    gpuhal_context_retain(context);
    *allocator = made;
    return GPUHAL_OK;
}

gpuhal_allocator *gpuhal_allocator_retain(gpuhal_allocator *allocator) {
    if (allocator)
        atomic_fetch_add(&allocator->references, 1);
    return allocator;
}

void gpuhal_allocator_release(gpuhal_allocator *allocator) {
    if (!allocator || ghal_is_inherited(allocator->context) ||
        atomic_fetch_sub(&allocator->references, 1) > 1)
        return;
    gpuhal_context *context = allocator->context;
    ghal_account_drop(&context->account, &allocator->held, 0);
    gpuhal_host_free(context, allocator);
    gpuhal_context_release(context);
}

gpuhal_context *gpuhal_allocator_context(const gpuhal_allocator *allocator) {
    return allocator ? allocator->context : NULL;
}

gpuhal_status gpuhal_allocator_end_reservation(gpuhal_allocator *allocator, uint64_t id) {
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_TRY(ghal_context_check(allocator->context));
    return id && ghal_account_drop(&allocator->context->account, &allocator->held, id)
               ? GPUHAL_OK
               : ghal_fail_unheld(id);
}

gpuhal_status gpuhal_allocator_commit(gpuhal_allocator *allocator, uint64_t id, uint64_t bytes) {
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_TRY(ghal_context_check(allocator->context));
    return ghal_account_commit(&allocator->context->account, &allocator->held, id, bytes);
}

gpuhal_status gpuhal_allocator_pass_on(gpuhal_allocator *allocator, uint64_t id) {
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_TRY(ghal_context_check(allocator->context));
    return ghal_account_pass_on(&allocator->context->account, &allocator->held, id);
}
