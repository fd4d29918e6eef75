/* Baking a command list. */
#include "backends/webgpu/objects.h"

void ghal_webgpu_destroy_list(void *baked) {
    webgpu_list *list = baked;
    for (uint32_t i = 0; i < list->count; i++)
        if (list->groups[i])
            list->device->api->BindGroupRelease(list->groups[i]);
    gpuhal_host_free(list->device->context, list);
}

gpuhal_status ghal_webgpu_bake_list(void *state, const gpuhal_command *const *commands,
                                    uint32_t count, void **list) {
    webgpu_device *device = state;
    webgpu_list *made =
        gpuhal_host_allocate(device->context, sizeof *made + count * sizeof(WGPUBindGroup));
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = device;
    made->commands = commands;
    made->count = count;
    gpuhal_status status = ghal_webgpu_enter(device);
    for (uint32_t i = 0; i < count && status == GPUHAL_OK; i++)
        if (commands[i]->kind == GPUHAL_COMMAND_DISPATCH)
            status = ghal_webgpu_bind(commands[i], &made->groups[i]);
    if (ghal_webgpu_leave(device, status) == GPUHAL_OK)
        *list = made;
    else
        ghal_webgpu_destroy_list(made);
    return status;
}
