/* gpuhal plan */
#include "commands.h"
#include "common/cli.h"
#include "common/loading.h"
#include "common/placing.h"
#include "common/plan_json.h"

static const char usage[] = "gpuhal plan";

#define ROW_FORMAT "%-12s %-22s %10s %10s %10s %10s %10s\n"

static void print_part(const gpuhal_plan_part *part) {
    char range[32] = "";
    if (part->layer_count)
        snprintf(range, sizeof range, "%s%u-%u", part->has_input ? ", " : "", part->first_layer,
                 part->first_layer + part->layer_count - 1);
    char layers[64];
    snprintf(layers, sizeof layers, "%s%s%s", part->has_input ? "input" : "", range,
             part->has_output ? ", output" : "");
    printf(ROW_FORMAT, part->device, layers, cli_format_size(part->weight_bytes).text,
           cli_format_size(part->kv_bytes).text, cli_format_size(part->scratch_bytes).text,
           cli_format_size(part->bytes).text, cli_format_size(part->budget).text);
}

static void print_table(const gpuhal_plan *plan, const gpuhal_load_desc *load) {
    const gpuhal_plan_info *info = gpuhal_plan_get_info(plan);
    printf(ROW_FORMAT, "DEVICE", "LAYERS", "WEIGHTS", "KV CACHE", "SCRATCH", "TOTAL", "BUDGET");
    for (uint32_t i = 0; i < info->part_count; i++)
        print_part(gpuhal_plan_part_at(plan, i));
    printf("\nn_gpu_layers: %u of %u, with a context of %u tokens and batches of %u\n",
           info->n_gpu_layers, info->layer_count, info->context_length, info->batch_size);
    for (uint32_t i = 0; i < info->part_count; i++) {
        const gpuhal_plan_part *part = gpuhal_plan_part_at(plan, i);
        if (part->driver_bytes)
            printf("%s's driver takes about %s more\n", part->device,
                   cli_format_size(part->driver_bytes).text);
        if (part->bytes > part->budget)
            printf("it does not fit: %s is %s short\n", part->device,
                   cli_format_size(part->bytes - part->budget).text);
        if (part->bytes > part->budget && part->kind == GPUHAL_DEVICE_CPU && !load->flags &&
            !load->expansion)
            printf("with --map, %s can read its weights from the file as they are used\n",
                   part->device);
    }
    if (!info->has_estimates)
        printf("the cache is not counted: the file lacks the keys that give its size\n");
}

static void write_json(const gpuhal_plan *plan) {
    cli_json json = {.stream = stdout};
    cli_json_begin_object(&json, NULL);
    cli_write_plan(&json, plan);
    cli_json_end_object(&json);
}

int command_plan(int argc, char **argv) {
    gpuhal_load_desc load = {.struct_size = sizeof load};
    gpuhal_plan_desc desc = {.struct_size = sizeof desc, .load = &load};
    cli_placing placing = {0};
    cli_mapping mapping = {0};
    int expansion = 0;
    bool json = false;
    const cli_option options[] = {
        CLI_FILE_OPTION(&load.path),
        CLI_MEMORY_OPTION(&placing.budgets),
        {"--context", "N", "tokens in the cache; default: the model's most",
         .number = &desc.context_length},
        {"--batch", "N", "tokens in one pass; default: 512", .number = &desc.batch_size},
        {"--device", "ID,...", "the devices to fill, best first; default: every GPU",
         .text = &placing.devices},
        CLI_SPLIT_OPTION(&placing.split),
        CLI_HEADROOM_OPTION(&placing.headroom),
        {"--as", CLI_EXPANSIONS, "expand the weights to this type", .choice = &expansion},
        CLI_MAPPING_OPTIONS(&mapping),
        CLI_JSON_OPTION(&json),
        {0},
    };
    cli_parse(usage, options, argc, argv);
    load.flags = cli_mapping_flags(usage, mapping);
    load.expansion = (gpuhal_expansion)expansion;
    cli_targets targets;
    cli_read_targets(usage, &placing, &targets);
    desc.targets = targets.items;
    desc.target_count = targets.count;

    gpuhal_allocator *allocator = NULL;
    gpuhal_plan *plan = NULL;
    gpuhal_status status = cli_create_allocator(0, placing.headroom, &allocator);
    if (status == GPUHAL_OK)
        status = cli_assign_gpus(allocator, &targets);
    if (status == GPUHAL_OK)
        status = gpuhal_plan_create(allocator, &desc, &plan);
    int exit_status = cli_report(status);
    if (status == GPUHAL_OK && json)
        write_json(plan);
    else if (status == GPUHAL_OK)
        print_table(plan, &load);
    gpuhal_plan_release(plan);
    gpuhal_allocator_release(allocator);
    return exit_status;
}
