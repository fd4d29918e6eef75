/* Binding and encoding a dispatch. */
#include "backends/webgpu/objects.h"

#include "platform/numbers.h"

#include <string.h>

gpuhal_status ghal_webgpu_bind(const gpuhal_command *dispatch, WGPUBindGroup *group) {
    const webgpu_kernel *kernel = dispatch->kernel;
    webgpu_device *device = kernel->device;
    if (dispatch->shared_size)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "WebGPU takes no shared_size: declare a var<workgroup> instead");
    WGPUBindGroupEntry entries[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < dispatch->range_count; i++) {
        const gpuhal_range *range = &dispatch->ranges[i];
        entries[i] = (WGPUBindGroupEntry){.binding = i,
                                          .buffer = ((webgpu_buffer *)range->buffer)->handle,
                                          .offset = range->offset,
                                          .size = ghal_round_up(range->size, WEBGPU_WORD)};
    }
    WGPUBindGroup made = device->api->DeviceCreateBindGroup(
        device->handle, &(WGPUBindGroupDescriptor){.layout = kernel->bindings,
                                                   .entryCount = dispatch->range_count,
                                                   .entries = entries});
    gpuhal_status status = ghal_webgpu_check(device, GPUHAL_ERROR_INVALID_ARGUMENT);
    if (status != GPUHAL_OK)
        device->api->BindGroupRelease(made);
    *group = status == GPUHAL_OK ? made : NULL;
    return status;
}

gpuhal_status ghal_webgpu_dispatch(const gpuhal_command *dispatch, WGPUBindGroup group) {
    const webgpu_kernel *kernel = dispatch->kernel;
    const webgpu_api *api = kernel->device->api;
    WGPUBindGroup own = NULL;
    if (!group)
        GHAL_TRY(ghal_webgpu_bind(dispatch, &own));
    uint32_t scalars[GPUHAL_MAX_SCALAR_SIZE / sizeof(uint32_t)] = {0};
    if (dispatch->scalar_size)
        memcpy(scalars, dispatch->scalars, dispatch->scalar_size);

    WGPUComputePassEncoder pass = ghal_webgpu_pass(kernel->device);
    api->ComputePassEncoderSetPipeline(pass, kernel->pipeline);
    api->ComputePassEncoderSetBindGroup(pass, 0, own ? own : group, 0, NULL);
    api->ComputePassEncoderSetPushConstants(pass, 0, sizeof scalars, scalars);
    api->ComputePassEncoderDispatchWorkgroups(pass, dispatch->group_count[0],
                                              dispatch->group_count[1], dispatch->group_count[2]);
    if (own)
        api->BindGroupRelease(own);
    return ghal_webgpu_check(kernel->device, GPUHAL_ERROR_INVALID_ARGUMENT);
}
