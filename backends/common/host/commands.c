/* Commands kept to be run later, singly or as a list. */
#include "backends/common/host/host.h"

#include "platform/numbers.h"

#include <string.h>

void ghal_host_command_keep(ghal_host_command *kept, const gpuhal_command *command) {
    kept->command = *command;
    kept->command.ranges = kept->ranges;
    kept->command.scalars = kept->scalars;
    for (uint32_t i = 0; i < command->range_count; i++)
        kept->ranges[i] = command->ranges[i];
    if (command->scalar_size)
        memcpy(kept->scalars, command->scalars, command->scalar_size);
}

gpuhal_status ghal_host_list_create(void *context, const gpuhal_command *const *commands,
                                    uint32_t count, void **list) {
    ghal_host_list *made = gpuhal_host_allocate(context, sizeof *made + count * sizeof *commands);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->context = context;
    made->count = count;
    uint64_t shared_size = 0;
    for (uint32_t i = 0; i < count; i++) {
        made->commands[i] = commands[i];
        shared_size = ghal_max(shared_size, commands[i]->shared_size);
    }
    gpuhal_status status =
        ghal_host_scratch_reserve(context, &made->scratch, (uint32_t)shared_size);
    if (status == GPUHAL_OK)
        *list = made;
    else
        ghal_host_list_destroy(made);
    return status;
}

void ghal_host_list_destroy(void *object) {
    ghal_host_list *list = object;
    ghal_host_scratch_free(list->context, list->scratch);
    gpuhal_host_free(list->context, list);
}
