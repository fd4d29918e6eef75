#include "placement.h"

enum { PLANNING_ATTEMPTS = 3 };

static gpuhal_status plan_and_reserve(placement *p, const options *o,
                                      const gpuhal_plan_desc *desc) {
    gpuhal_plan_release(p->plan);
    CLI_TRY(gpuhal_plan_create(p->allocator, desc, &p->plan));
    if (o->no_reserve)
        return GPUHAL_OK;
    return cli_tolerate_ledger(gpuhal_plan_reserve(p->plan, cli_nanoseconds(o->wait)));
}

/* The load would open them too, but its time would then include the drivers' start. */
static gpuhal_status open_devices(placement *p) {
    const gpuhal_plan_part *part;
    for (uint32_t i = 0; (part = gpuhal_plan_part_at(p->plan, i)); i++)
        CLI_TRY(gpuhal_device_open(gpuhal_allocator_context(p->allocator), part->device,
                                   &p->devices[i]));
    return GPUHAL_OK;
}

gpuhal_status placement_create(placement *p, const options *o, gpuhal_gguf *file,
                               const transformer *shape) {
    cli_targets targets;
    cli_read_targets(o->program, &o->placing, &targets);
    CLI_TRY(cli_create_allocator(o->threads, o->placing.headroom, &p->allocator));
    /* Opening weeds out a GPU that cannot run, and lets the plan see what its driver took. */
    if (!o->placing.devices && !o->placing.split)
        CLI_TRY(gpuhal_device_open(gpuhal_allocator_context(p->allocator), NULL, &p->best));
    CLI_TRY(cli_assign_gpus(p->allocator, &targets));
    if (targets.count == 1 && o->placing.devices && !targets.items[0].budget)
        targets.items[0].layer_count = GPUHAL_ALL_LAYERS; /* a name never falls back */

    gpuhal_load_desc load = weights_load_desc(file);
    load.flags = cli_mapping_flags(o->program, o->mapping);
    gpuhal_plan_desc desc = {.struct_size = sizeof desc,
                             .load = &load,
                             .context_length = shape->capacity,
                             .batch_size = shape->max_batch,
                             .targets = targets.items};
    while (desc.target_count < targets.count && targets.items[desc.target_count].device)
        desc.target_count++; /* a budget for a GPU that is not there is of no use */

    /* Another process may take the room between the two steps. Then a new plan works around it. */
    gpuhal_status status;
    int attempts = 0;
    do
        status = plan_and_reserve(p, o, &desc);
    while (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY && p->plan &&
           gpuhal_plan_get_info(p->plan)->fits && !o->wait && ++attempts < PLANNING_ATTEMPTS);
    if (status == GPUHAL_OK)
        return open_devices(p);
    if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY)
        gpuhal_fail(status,
                    "the model does not fit with a context of %u tokens: %s (see --context, --wait "
                    "and --no-reserve)",
                    shape->capacity, gpuhal_last_error());
    return status;
}

void placement_release(placement *p) {
    gpuhal_plan_release(p->plan);
    gpuhal_device_release(p->best);
    for (size_t i = 0; i < CLI_COUNT(p->devices); i++)
        gpuhal_device_release(p->devices[i]);
    gpuhal_allocator_release(p->allocator);
}
