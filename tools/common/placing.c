#include "common/placing.h"

#include "common/list.h"
#include "common/units.h"

#include <string.h>

static uint64_t read_layer_count(const char *usage, char *item) {
    char *sign = strchr(item, '=');
    uint64_t count = GPUHAL_ALL_LAYERS;
    if (!sign)
        return count;
    if (!cli_parse_number(sign + 1, &count) || count == 0 || count > UINT32_MAX)
        cli_usage_error(usage, "--split takes a number of layers, 1 or more, not '%s'", sign + 1);
    *sign = '\0';
    return count;
}

static void read_names(const char *usage, const char *list, bool has_counts, cli_targets *targets) {
    while (list) {
        char *name = targets->names[targets->count];
        if (targets->count == CLI_MAX_LIST || !cli_take_item(&list, name, sizeof *targets->names) ||
            !name[0])
            cli_usage_error(usage, "give 1 to %d device ids with commas between", CLI_MAX_LIST);
        targets->items[targets->count].layer_count = has_counts ? read_layer_count(usage, name) : 0;
        targets->items[targets->count++].device = name;
    }
}

void cli_read_targets(const char *usage, const cli_placing *placing, cli_targets *targets) {
    *targets = (cli_targets){0};
    if (placing->devices && placing->split)
        cli_usage_error(usage, "give --device or --split, not both");
    if (placing->devices || placing->split)
        read_names(usage, placing->split ? placing->split : placing->devices,
                   placing->split != NULL, targets);
    const cli_list *budgets = &placing->budgets;
    if (targets->count && budgets->count > targets->count)
        cli_usage_error(usage, "--memory has more sizes than there are devices");
    if (!targets->count)
        targets->count = budgets->count;
    for (size_t i = 0; i < targets->count; i++) {
        targets->items[i].struct_size = sizeof targets->items[i];
        if (i < budgets->count) /* a budget of zero would mean the default */
            targets->items[i].budget = budgets->values[i] ? budgets->values[i] : 1;
    }
}

gpuhal_status cli_assign_gpus(gpuhal_allocator *allocator, cli_targets *targets) {
    if (!targets->count || targets->items[0].device)
        return GPUHAL_OK;
    gpuhal_device_list *list;
    CLI_TRY(gpuhal_allocator_device_list_create(allocator, 0, &list));
    size_t next = 0;
    for (uint32_t i = 0; i < gpuhal_device_list_count(list) && next < targets->count; i++) {
        const gpuhal_device_info *info = gpuhal_device_list_at(list, i);
        if (info->kind == GPUHAL_DEVICE_CPU)
            continue;
        targets->items[next].device = memcpy(targets->names[next], info->id, sizeof info->id);
        next++;
    }
    gpuhal_device_list_release(list);
    return GPUHAL_OK;
}
