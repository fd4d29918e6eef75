/* A kernel is a pipeline, with the layout of its bindings. */
#include "backends/webgpu/objects.h"

#include "backends/webgpu/builtin.h"
#include "backends/webgpu/specialise.h"
#include "backends/webgpu/wgsl.h"

#include <string.h>

static WGPUStringView view_of(const char *text) {
    return (WGPUStringView){text, strlen(text)};
}

static gpuhal_status lay_out_bindings(webgpu_kernel *kernel, uint32_t count, uint32_t read_only) {
    webgpu_device *device = kernel->device;
    WGPUBindGroupLayoutEntry entries[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){
            .binding = i,
            .visibility = WGPUShaderStage_Compute,
            .buffer.type = read_only >> i & 1 ? WGPUBufferBindingType_ReadOnlyStorage
                                              : WGPUBufferBindingType_Storage};
    kernel->bindings = device->api->DeviceCreateBindGroupLayout(
        device->handle, &(WGPUBindGroupLayoutDescriptor){.entryCount = count, .entries = entries});
    return ghal_webgpu_check(device, GPUHAL_ERROR_BACKEND);
}

/* wgpu does not compare the code's scalars with the layout's, so the layout allows the most. */
static gpuhal_status link_pipeline(webgpu_kernel *kernel,
                                   const WGPUProgrammableStageDescriptor *stage) {
    webgpu_device *device = kernel->device;
    WGPUPushConstantRange scalars = {WGPUShaderStage_Compute, 0, GPUHAL_MAX_SCALAR_SIZE};
    WGPUPipelineLayoutExtras extras = {.chain.sType = (WGPUSType)WGPUSType_PipelineLayoutExtras,
                                       .pushConstantRangeCount = 1,
                                       .pushConstantRanges = &scalars};
    WGPUPipelineLayout layout = device->api->DeviceCreatePipelineLayout(
        device->handle, &(WGPUPipelineLayoutDescriptor){.nextInChain = &extras.chain,
                                                        .bindGroupLayoutCount = 1,
                                                        .bindGroupLayouts = &kernel->bindings});
    gpuhal_status status = ghal_webgpu_check(device, GPUHAL_ERROR_BACKEND);
    if (status == GPUHAL_OK) {
        kernel->pipeline = device->api->DeviceCreateComputePipeline(
            device->handle, &(WGPUComputePipelineDescriptor){.layout = layout, .compute = *stage});
        status = ghal_webgpu_check(device, GPUHAL_ERROR_COMPILE);
    }
    device->api->PipelineLayoutRelease(layout);
    if (status == GPUHAL_ERROR_COMPILE && strstr(gpuhal_last_error(), "Unable to find entry point"))
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "the code has no compute entry point '%.*s'",
                         WEBGPU_TEXT(stage->entryPoint));
    return status;
}

static gpuhal_status compile(webgpu_kernel *kernel, const WGPUChainedStruct *source,
                             const char *entry) {
    webgpu_device *device = kernel->device;
    WGPUProgrammableStageDescriptor stage = {.entryPoint = view_of(entry)};
    stage.module = device->api->DeviceCreateShaderModule(
        device->handle, &(WGPUShaderModuleDescriptor){.nextInChain = source});
    gpuhal_status status = ghal_webgpu_check(device, GPUHAL_ERROR_COMPILE);
    if (status == GPUHAL_OK)
        status = link_pipeline(kernel, &stage);
    device->api->ShaderModuleRelease(stage.module);
    return status;
}

static gpuhal_status compile_wgsl(webgpu_kernel *kernel, const gpuhal_kernel_desc *desc) {
    const char *subgroups =
        kernel->device->has_subgroups ? NATIVE_SUBGROUPS : SHARED_MEMORY_SUBGROUPS;
    char *text;
    gpuhal_status status =
        ghal_wgsl_assemble(kernel->device->context, desc,
                           desc->flags & WEBGPU_KERNEL_BUILT_IN ? subgroups : "", &text);
    if (status == GPUHAL_OK)
        status = lay_out_bindings(kernel, desc->binding_count, ghal_wgsl_read_only_bindings(text));
    if (status == GPUHAL_OK) {
        WGPUShaderSourceWGSL source = {{.sType = WGPUSType_ShaderSourceWGSL}, view_of(text)};
        status = compile(kernel, &source.chain,
                         desc->flags & WEBGPU_KERNEL_BUILT_IN ? "main" : desc->entry);
    }
    gpuhal_host_free(kernel->device->context, text);
    return status;
}

static gpuhal_status compile_portable(webgpu_kernel *kernel, const gpuhal_kernel_desc *desc) {
    GHAL_TRY(lay_out_bindings(kernel, desc->binding_count, 0));
    WGPUShaderSourceSPIRV source = {.chain.sType = WGPUSType_ShaderSourceSPIRV};
    uint32_t *words;
    GHAL_TRY(ghal_webgpu_specialise(kernel->device->context, desc, &words, &source.codeSize));
    source.code = words;
    gpuhal_status status = compile(kernel, &source.chain, "main");
    gpuhal_host_free(kernel->device->context, words);
    return status;
}

void ghal_webgpu_kernel_deinit(webgpu_kernel *kernel) {
    if (kernel->pipeline)
        kernel->device->api->ComputePipelineRelease(kernel->pipeline);
    if (kernel->bindings)
        kernel->device->api->BindGroupLayoutRelease(kernel->bindings);
    kernel->pipeline = NULL;
    kernel->bindings = NULL;
}

gpuhal_status ghal_webgpu_kernel_init(webgpu_kernel *kernel, webgpu_device *device,
                                      const gpuhal_kernel_desc *desc) {
    kernel->device = device;
    gpuhal_status status = desc->language == GPUHAL_LANGUAGE_WGSL ? compile_wgsl(kernel, desc)
                                                                  : compile_portable(kernel, desc);
    if (status != GPUHAL_OK)
        ghal_webgpu_kernel_deinit(kernel);
    return status;
}

gpuhal_status ghal_webgpu_create_kernel(void *state, const gpuhal_kernel_desc *desc,
                                        void **kernel) {
    webgpu_device *device = state;
    /* wgpu panics at much valid SPIR-V, so it is given only the portable kernels'. */
    if (desc->language != GPUHAL_LANGUAGE_WGSL && !(desc->flags & GPUHAL_KERNEL_PORTABLE))
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "this device's only kernel language is GPUHAL_LANGUAGE_WGSL");
    webgpu_kernel *made = gpuhal_host_allocate(device->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = ghal_webgpu_enter(device);
    if (status == GPUHAL_OK)
        status = ghal_webgpu_kernel_init(made, device, desc);
    if (ghal_webgpu_leave(device, status) == GPUHAL_OK)
        *kernel = made;
    else
        gpuhal_host_free(device->context, made);
    return status;
}

static void destroy(void *state) {
    webgpu_kernel *kernel = state;
    ghal_webgpu_kernel_deinit(kernel);
    gpuhal_host_free(kernel->device->context, kernel);
}

static uint64_t native(void *kernel) {
    return (uintptr_t)((webgpu_kernel *)kernel)->pipeline;
}

const gpuhal_kernel_vtable ghal_webgpu_kernel_vtable = {
    .struct_size = sizeof(gpuhal_kernel_vtable), .destroy = destroy, .native = native};
