/* Reserves a plan's parts. */
#include "allocator/plan.h"

#include "platform/amounts.h"
#include "platform/clock.h"

enum { RETRY_INTERVAL = 5 * 1000 * 1000 };

void ghal_end_reservations(gpuhal_plan *plan) {
    for (uint32_t i = 0; i < plan->info.part_count; i++) {
        if (plan->parts[i].reservation)
            ghal_account_drop(&plan->allocator->context->account, &plan->allocator->held,
                              plan->parts[i].reservation);
        plan->parts[i].reservation = 0;
    }
}

static gpuhal_status reserve_bytes(gpuhal_allocator *allocator, gpuhal_plan_part *part,
                                   uint64_t bytes, uint64_t timeout) {
    gpuhal_reservation held = {.struct_size = sizeof held};
    gpuhal_status status =
        gpuhal_allocator_reserve(allocator,
                                 GPUHAL_DESC(gpuhal_reservation_desc, .bytes = ghal_max(bytes, 1),
                                             .device = part->device, .timeout = timeout),
                                 &held);
    part->reservation = held.id;
    return status;
}

/* A CPU runs mapped weights that it has no room for, as the system reads their pages again. */
static gpuhal_status reserve_part(gpuhal_plan *plan, uint32_t index, uint64_t timeout) {
    gpuhal_plan_part *part = &plan->parts[index];
    uint64_t bytes = part->bytes + part->driver_bytes;
    uint64_t deadline = ghal_deadline(timeout);
    gpuhal_status status = reserve_bytes(plan->allocator, part, bytes, timeout);
    if (status != GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY || part->kind != GPUHAL_DEVICE_CPU)
        return status;
    if (!part->mapped_bytes)
        return ghal_part_suggest_mapping(plan, part, status);
    GHAL_TRY(reserve_bytes(plan->allocator, part, bytes - part->mapped_bytes,
                           ghal_less(deadline, ghal_now())));
    gpuhal_log(
        plan->allocator->context, GPUHAL_LOG_WARNING,
        "%s has no room for %.2f GiB of weights: they will be read from the file as they are "
        "used, which may be slow",
        part->device, ghal_gibibytes(part->mapped_bytes));
    return GPUHAL_OK;
}

/* It waits for one part at a time and with nothing held, so two plans cannot block each other. */
gpuhal_status gpuhal_plan_reserve(gpuhal_plan *plan, uint64_t timeout) {
    GHAL_TRY(ghal_plan_check_real(plan));
    GHAL_REQUIRE(!plan->parts[0].reservation, "the plan is reserved already");
    uint64_t deadline = ghal_deadline(timeout);
    for (uint32_t awaited = 0;; ghal_sleep(RETRY_INTERVAL)) {
        GHAL_TRY(reserve_part(plan, awaited, ghal_less(deadline, ghal_now())));
        gpuhal_status status = GPUHAL_OK;
        for (uint32_t i = 0; status == GPUHAL_OK && i < plan->info.part_count; i++) {
            if (!plan->parts[i].reservation) {
                status = reserve_part(plan, i, 0);
                awaited = i;
            }
        }
        if (status == GPUHAL_OK)
            return status;
        ghal_end_reservations(plan);
        if (status != GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY || ghal_now() >= deadline)
            return status;
    }
}
