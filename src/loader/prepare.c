/* Makes a pipeline ready to run: plans the load, finds room for it, and allocates. */
#include "loader/pipeline.h"

#include "core/budget.h"
#include "core/device.h"
#include "loader/scale.h"
#include "platform/amounts.h"
#include "platform/topology.h"

#include <gpuhal/backend.h>

#include <inttypes.h>

void ghal_pipeline_count(const ghal_pipeline *pipeline, gpuhal_load_stats *stats) {
    ghal_plan_count(&pipeline->plan, stats);
    ghal_tuning_count(&pipeline->tuning, stats);
}

static gpuhal_status refuse(const gpuhal_device_info *info, uint64_t needed, uint64_t available,
                            const char *remark) {
    return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                     "out of memory on %s: the model needs %" PRIu64
                     " bytes (%.2f GiB), and %" PRIu64 " (%.2f GiB) are available%s",
                     info->id, needed, ghal_gibibytes(needed), available, ghal_gibibytes(available),
                     remark);
}

/* Reserves what the context's own reservations do not cover, so that of two loads that start
 * together and cannot both fit, one is refused before it allocates. */
static gpuhal_status reserve_memory(const ghal_pipeline *pipeline, uint64_t *reservation) {
    gpuhal_device *device = pipeline->device;
    const gpuhal_device_info *info = pipeline->plan.device;
    gpuhal_load_stats stats;
    ghal_pipeline_count(pipeline, &stats);
    uint64_t needed = stats.device_bytes + stats.scratch_bytes;
    if (needed == 0)
        return GPUHAL_OK;
    uint64_t available;
    GHAL_TRY(gpuhal_device_query_memory(device, &available));
    available = ghal_min(available, info->memory_total);
    if (needed > available)
        return refuse(info, needed, available, "");
    uint64_t covered = ghal_charge_limit(&device->ledger_client);
    if (needed <= covered)
        return GPUHAL_OK;
    ghal_budget budget;
    ghal_claim claim = {.bytes = needed - covered};
    GHAL_TRY(ghal_device_note(
        device, ghal_budget_claim(device->context, info, &claim, &budget, reservation)));
    return *reservation ? GPUHAL_OK
                        : refuse(info, needed, covered + budget.offered,
                                 budget.stats.reserved ? "; the rest is reserved" : "");
}

static gpuhal_status tune(ghal_pipeline *pipeline, const gpuhal_load_desc *desc) {
    GHAL_TRY(ghal_source_open(&pipeline->plan, desc->direct_io, &pipeline->source));
    pipeline->tuning =
        ghal_tune(&pipeline->plan, desc, ghal_processor_limit(), pipeline->source.cold);
    return GPUHAL_OK;
}

gpuhal_status ghal_pipeline_plan(ghal_pipeline *pipeline, const gpuhal_host_allocator *allocator,
                                 const gpuhal_device_info *device, const gpuhal_gguf *file,
                                 const gpuhal_load_desc *desc) {
    GHAL_TRY(ghal_plan_create(allocator, file, device, desc, &pipeline->plan));
    GHAL_TRY(ghal_plan_limit_copies(&pipeline->plan, ghal_copy_limit(device->memory_available)));
    return tune(pipeline, desc);
}

/* Goes by the budget as it is now, as the device's own figure dates from its opening. Copies
 * that the context has reserved for are always made. */
static gpuhal_status limit_copies(ghal_pipeline *pipeline) {
    if (!ghal_plan_has_optional_copies(&pipeline->plan))
        return GPUHAL_OK;
    gpuhal_device *device = pipeline->device;
    ghal_budget budget;
    GHAL_TRY(ghal_budget_measure(device->context, pipeline->plan.device, 0, &budget));
    uint64_t covered = ghal_charge_limit(&device->ledger_client);
    uint64_t limit = ghal_max(covered, ghal_copy_limit(ghal_add_capped(covered, budget.offered)));
    return ghal_plan_limit_copies(&pipeline->plan, ghal_min(limit, budget.stats.free));
}

static gpuhal_status map_or_give_up(ghal_pipeline *pipeline, gpuhal_gguf *file,
                                    const gpuhal_load_desc *desc) {
    gpuhal_status status =
        ghal_targets_map(&pipeline->plan, file, pipeline->device, &pipeline->targets);
    if (status != GPUHAL_ERROR_IO && status != GPUHAL_ERROR_UNSUPPORTED)
        return status;
    gpuhal_log(gpuhal_device_context(pipeline->device), GPUHAL_LOG_INFO,
               "copying the weights instead: %s", gpuhal_last_error());
    ghal_targets_destroy(&pipeline->targets);
    ghal_source_close(&pipeline->source);
    GHAL_TRY(ghal_plan_give_up_mapping(&pipeline->plan));
    GHAL_TRY(tune(pipeline, desc));
    return ghal_targets_map(&pipeline->plan, file, pipeline->device, &pipeline->targets);
}

static gpuhal_status check_expansions(const ghal_plan *plan) {
    for (size_t i = 0; i < plan->tensor_count; i++)
        if (ghal_is_expanded(&plan->tensors[i]))
            GHAL_TRY(ghal_check_scale(plan->tensors[i].source, plan->tensors[i].scale));
    return GPUHAL_OK;
}

gpuhal_status ghal_pipeline_prepare(ghal_pipeline *pipeline, gpuhal_device *device,
                                    gpuhal_gguf *file, const gpuhal_load_desc *desc,
                                    ghal_cache *cache) {
    pipeline->device = device;
    pipeline->cache = cache;
    GHAL_TRY(ghal_device_check_reservation(device, desc->reservation));
    GHAL_TRY(ghal_plan_create(cache->allocator, file, gpuhal_device_get_info(device), desc,
                              &pipeline->plan));
    GHAL_TRY(check_expansions(&pipeline->plan));
    GHAL_TRY(limit_copies(pipeline));
    GHAL_TRY(tune(pipeline, desc));
    GHAL_TRY(map_or_give_up(pipeline, file, desc));
    GHAL_TRY(ghal_cache_expect(cache, &pipeline->plan));
    uint64_t own = 0;
    gpuhal_status status = reserve_memory(pipeline, &own);
    if (status == GPUHAL_OK)
        status = ghal_targets_allocate(&pipeline->targets, device, own ? own : desc->reservation,
                                       cache->weights);
    if (own)
        ghal_account_drop(&device->context->account, NULL, own);
    return ghal_plan_suggest_mapping(&pipeline->plan, status);
}

void ghal_pipeline_destroy(ghal_pipeline *pipeline) {
    ghal_targets_destroy(&pipeline->targets);
    ghal_source_close(&pipeline->source);
    ghal_plan_destroy(&pipeline->plan);
    *pipeline = (ghal_pipeline){0};
}
