/* Starting the backend, which finds its adapters. */
#include "backends/webgpu/objects.h"
#include "backends/webgpu/register.h"

static void stop(void *state) {
    webgpu_backend *backend = state;
    for (size_t i = 0; i < backend->adapter_count; i++)
        backend->api.AdapterRelease(backend->adapters[i]);
    if (backend->instance)
        backend->api.InstanceRelease(backend->instance);
    ghal_webgpu_api_close(&backend->api);
    gpuhal_host_free(backend->context, backend->adapters);
    gpuhal_host_free(backend->context, backend);
}

static gpuhal_status find_adapters(webgpu_backend *backend) {
    const webgpu_api *api = &backend->api;
    GHAL_TRY(ghal_webgpu_api_open(&backend->api));
    /* Without OpenGL, through which each GPU would be seen a second time. */
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends =
                                     WGPUInstanceBackend_Vulkan | WGPUInstanceBackend_Metal};
    backend->instance =
        api->CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    size_t count =
        backend->instance ? api->InstanceEnumerateAdapters(backend->instance, NULL, NULL) : 0;
    if (!count)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "wgpu-native found no adapter");
    backend->adapters = gpuhal_host_allocate(backend->context, count * sizeof(WGPUAdapter));
    if (!backend->adapters)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    backend->adapter_count =
        api->InstanceEnumerateAdapters(backend->instance, NULL, backend->adapters);
    return GPUHAL_OK;
}

static gpuhal_status start(void *user, gpuhal_context *context, void **state, uint32_t *count) {
    (void)user;
    webgpu_backend *backend = gpuhal_host_allocate(context, sizeof *backend);
    if (!backend)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    backend->context = context;
    gpuhal_status status = find_adapters(backend);
    if (status != GPUHAL_OK) {
        stop(backend);
        return status;
    }
    *state = backend;
    *count = (uint32_t)backend->adapter_count;
    return GPUHAL_OK;
}

static gpuhal_status check_default(void *user) {
    (void)user;
    return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, WEBGPU_WHY_NAMED);
}

gpuhal_status ghal_webgpu_register(gpuhal_context *context) {
    return gpuhal_backend_register(
        context,
        GPUHAL_DESC(gpuhal_backend_desc, .name = "webgpu", .priority = GPUHAL_PRIORITY_WEBGPU,
                    .flags = GPUHAL_BACKEND_DRIVER, .check_default = check_default, .start = start,
                    .stop = stop, .describe = ghal_webgpu_describe, .open = ghal_webgpu_open,
                    .device = &ghal_webgpu_device_vtable, .buffer = &ghal_webgpu_buffer_vtable,
                    .kernel = &ghal_webgpu_kernel_vtable, .queue = &ghal_webgpu_queue_vtable,
                    .event = &ghal_webgpu_event_vtable));
}
