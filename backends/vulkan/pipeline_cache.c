/* The driver's compiled pipelines, kept on disk. Drivers trust what they are given, so it is the
 * disk cache's checksum that keeps a damaged file from them. */
#include "backends/vulkan/objects.h"

#include "backends/common/binaries.h"

#include <string.h>

enum { LARGEST_CACHE = 256 << 20 }; /* it only grows, so past this it starts afresh */

typedef struct identity {
    uint32_t vendor;
    uint32_t product;
    uint32_t driver_version;
    uint8_t uuid[VK_UUID_SIZE];
} identity;

static ghal_cache_key key_of(const vulkan_device *device, identity *id) {
    const VkPhysicalDeviceProperties *properties = &device->physical.properties;
    *id = (identity){properties->vendorID, properties->deviceID, properties->driverVersion};
    memcpy(id->uuid, properties->pipelineCacheUUID, sizeof id->uuid);
    return (ghal_cache_key){"vulkan", id, sizeof *id};
}

gpuhal_status ghal_vulkan_open_cache(vulkan_device *device) {
    identity id;
    ghal_cache_key key = key_of(device, &id);
    size_t size;
    void *stored = ghal_cached_binary(device->context, &key, &size);
    VkPipelineCacheCreateInfo info = {VULKAN_TYPE(PIPELINE_CACHE_CREATE_INFO),
                                      .initialDataSize = size, .pInitialData = stored};
    bool loaded =
        stored && size <= LARGEST_CACHE &&
        VULKAN_DO(device, vkCreatePipelineCache, &info, NULL, &device->cache) == VK_SUCCESS;
    gpuhal_host_free(device->context, stored);
    gpuhal_log(device->context, GPUHAL_LOG_DEBUG, "Vulkan's pipeline cache %s",
               loaded ? "was read from disk" : "starts empty");
    if (loaded) {
        device->stored_cache_size = size;
        return GPUHAL_OK;
    }
    info = (VkPipelineCacheCreateInfo){VULKAN_TYPE(PIPELINE_CACHE_CREATE_INFO)};
    return VULKAN_CALL(device, vkCreatePipelineCache, &info, NULL, &device->cache);
}

void ghal_vulkan_close_cache(vulkan_device *device) {
    if (!device->cache)
        return;
    size_t size = 0;
    void *contents = NULL;
    if (VULKAN_DO(device, vkGetPipelineCacheData, device->cache, &size, NULL) == VK_SUCCESS &&
        size && size != device->stored_cache_size)
        contents = gpuhal_host_allocate(device->context, size);
    if (contents &&
        VULKAN_DO(device, vkGetPipelineCacheData, device->cache, &size, contents) == VK_SUCCESS) {
        identity id;
        ghal_cache_key key = key_of(device, &id);
        ghal_disk_cache_write(&key, contents, size);
    }
    gpuhal_host_free(device->context, contents);
    VULKAN_DO(device, vkDestroyPipelineCache, device->cache, NULL);
}
