/* Surveying a physical device, and describing it to the core. */
#include "backends/vulkan/instance.h"

#include "backends/common/identity.h"
#include "platform/error.h"
#include "platform/numbers.h"

#include <stdio.h>
#include <string.h>

enum { MAX_FAMILIES = 32, WIDEST_ACCESS = 16 };

typedef struct extensions {
    VkExtensionProperties *list;
    uint32_t count;
} extensions;

static gpuhal_status list_extensions(const vulkan_instance *instance, VkPhysicalDevice handle,
                                     extensions *found) {
    const char *call = "vkEnumerateDeviceExtensionProperties";
    GHAL_TRY(ghal_vulkan_check(
        instance->vkEnumerateDeviceExtensionProperties(handle, NULL, &found->count, NULL), call));
    found->list = gpuhal_host_allocate(instance->context, (found->count + 1) * sizeof *found->list);
    if (!found->list)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    return ghal_vulkan_check(
        instance->vkEnumerateDeviceExtensionProperties(handle, NULL, &found->count, found->list),
        call);
}

static bool has(const extensions *found, const char *name) {
    for (uint32_t i = 0; i < found->count; i++)
        if (strcmp(found->list[i].extensionName, name) == 0)
            return true;
    return false;
}

#define CHAIN(head, link, condition)     \
    do {                                 \
        if (condition) {                 \
            (link).pNext = (head).pNext; \
            (head).pNext = &(link);      \
        }                                \
    } while (0)

static void read_properties(const vulkan_instance *instance, const extensions *found,
                            vulkan_physical *p) {
    VkPhysicalDeviceProperties2 all = {VULKAN_TYPE(PHYSICAL_DEVICE_PROPERTIES_2)};
    VkPhysicalDevicePCIBusInfoPropertiesEXT pci = {
        VULKAN_TYPE(PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)};
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT import = {
        VULKAN_TYPE(PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT)};
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
        VULKAN_TYPE(PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)};
    VkPhysicalDeviceShaderCoreProperties2AMD amd = {
        VULKAN_TYPE(PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)};
    p->v11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
    p->v13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES;
    bool on_pci = has(found, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME);
    CHAIN(all, p->v11, true);
    CHAIN(all, p->v13, p->properties.apiVersion >= VK_API_VERSION_1_3);
    CHAIN(all, pci, on_pci);
    CHAIN(all, import, has(found, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME));
    CHAIN(all, nvidia, has(found, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME));
    CHAIN(all, amd, has(found, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME));
    instance->vkGetPhysicalDeviceProperties2(p->handle, &all);
    p->v11.pNext = p->v13.pNext = NULL;

    if (on_pci)
        ghal_format_pci_address(p->pci_address, pci.pciDomain, pci.pciBus, pci.pciDevice,
                                pci.pciFunction);
    p->import_alignment = import.minImportedHostPointerAlignment;
    p->compute_units = nvidia.shaderSMCount + amd.activeComputeUnitCount;
    p->has_budget = has(found, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
}

/* A family without graphics leaves the desktop's work alone; one without compute is a copy engine.
 */
static void choose_families(const vulkan_instance *instance, vulkan_physical *p) {
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;
    instance->vkGetPhysicalDeviceQueueFamilyProperties(p->handle, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        VkQueueFlags flags = families[i].queueFlags &
                             ~(VkQueueFlags)(VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_PROTECTED_BIT);
        vulkan_family family = {i, families[i].queueCount, families[i].timestampValidBits};
        bool better = !(flags & VK_QUEUE_GRAPHICS_BIT) && family.timestamp_bits;
        if ((flags & VK_QUEUE_COMPUTE_BIT) && (!p->compute.queue_count || better))
            p->compute = family;
        if (flags == VK_QUEUE_TRANSFER_BIT && !p->transfer.queue_count)
            p->transfer = family;
    }
}

static void read_memory(const vulkan_instance *instance, vulkan_physical *p) {
    VkPhysicalDeviceMemoryProperties2 all = {VULKAN_TYPE(PHYSICAL_DEVICE_MEMORY_PROPERTIES_2)};
    instance->vkGetPhysicalDeviceMemoryProperties2(p->handle, &all);
    p->memory = all.memoryProperties;
    uint64_t largest = 0;
    for (uint32_t i = 0; i < p->memory.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &p->memory.memoryHeaps[i];
        if ((heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && heap->size > largest) {
            largest = heap->size;
            p->heap = i;
        }
    }
}

void ghal_vulkan_chain_features(vulkan_features *features, uint32_t version) {
    features->base.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    features->v11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
    features->v12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    features->v13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;
    CHAIN(features->base, features->v11, true);
    CHAIN(features->base, features->v12, true);
    CHAIN(features->base, features->v13, version >= VK_API_VERSION_1_3);
}

gpuhal_status ghal_vulkan_survey(const vulkan_instance *instance, uint32_t index,
                                 vulkan_physical *p) {
    *p = (vulkan_physical){.handle = instance->devices[index]};
    instance->vkGetPhysicalDeviceProperties(p->handle, &p->properties);
    if (p->properties.apiVersion < VK_API_VERSION_1_2) {
        p->obstacle = "its driver is older than Vulkan 1.2";
        return GPUHAL_OK;
    }
    extensions found = {0};
    gpuhal_status status = list_extensions(instance, p->handle, &found);
    if (status == GPUHAL_OK)
        read_properties(instance, &found, p);
    gpuhal_host_free(instance->context, found.list);
    GHAL_TRY(status);
    ghal_vulkan_chain_features(&p->features, p->properties.apiVersion);
    instance->vkGetPhysicalDeviceFeatures2(p->handle, &p->features.base);
    choose_families(instance, p);
    read_memory(instance, p);
    if (!p->compute.queue_count)
        p->obstacle = "it has no compute queue";
    else if (!p->features.v12.timelineSemaphore)
        p->obstacle = "it has no timeline semaphores";
    return GPUHAL_OK;
}

static uint64_t available_memory(const vulkan_instance *instance, const vulkan_physical *p) {
    if (!p->has_budget)
        return GPUHAL_UNKNOWN;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        VULKAN_TYPE(PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)};
    VkPhysicalDeviceMemoryProperties2 all = {VULKAN_TYPE(PHYSICAL_DEVICE_MEMORY_PROPERTIES_2),
                                             .pNext = &budget};
    instance->vkGetPhysicalDeviceMemoryProperties2(p->handle, &all);
    uint64_t allowed = ghal_min(budget.heapBudget[p->heap], p->memory.memoryHeaps[p->heap].size);
    return allowed - ghal_min(allowed, budget.heapUsage[p->heap]);
}

gpuhal_status ghal_vulkan_query_memory(void *instance, uint32_t index, uint64_t *available) {
    vulkan_physical physical;
    GHAL_TRY(ghal_vulkan_survey(instance, index, &physical));
    *available = available_memory(instance, &physical);
    return GPUHAL_OK;
}

static void describe_limits(const vulkan_physical *p, gpuhal_device_info *info) {
    const VkPhysicalDeviceLimits *limits = &p->properties.limits;
    info->max_bindings =
        (uint32_t)ghal_min(limits->maxPerStageDescriptorStorageBuffers, GPUHAL_MAX_BINDINGS);
    info->binding_alignment = (uint32_t)limits->minStorageBufferOffsetAlignment;
    info->max_workgroup_threads = limits->maxComputeWorkGroupInvocations;
    for (int axis = 0; axis < 3; axis++) {
        info->max_workgroup_size[axis] = limits->maxComputeWorkGroupSize[axis];
        info->max_workgroup_count[axis] =
            (uint32_t)ghal_min(limits->maxComputeWorkGroupCount[axis], INT32_MAX);
    }
    info->max_shared_size = limits->maxComputeSharedMemorySize;
    uint64_t allocation = ghal_min(p->v11.maxMemoryAllocationSize, info->memory_total);
    uint64_t buffer = p->v13.maxBufferSize ? p->v13.maxBufferSize : allocation;
    const uint64_t whole = ~(uint64_t)(WIDEST_ACCESS - 1); /* sizes are rounded up to this */
    info->max_allocation_size = ghal_min(allocation, buffer) & whole;
    info->max_buffer_size = buffer & whole;
    /* Drivers may work out addresses within a binding as signed 32-bit numbers. */
    info->max_binding_size = ghal_min(limits->maxStorageBufferRange, INT32_MAX) & whole;
}

static void describe_features(const vulkan_physical *p, gpuhal_device_info *info) {
    info->features = GPUHAL_FEATURE_MIXED_ACCESS | GPUHAL_FEATURE_MAPPABLE;
    if (p->features.v12.shaderFloat16)
        info->features |= GPUHAL_FEATURE_F16;
    if (p->features.v13.shaderIntegerDotProduct)
        info->features |= GPUHAL_FEATURE_INTEGER_DOT;
    if (p->import_alignment)
        info->features |= GPUHAL_FEATURE_HOST_IMPORT;
    if (info->kind != GPUHAL_DEVICE_DISCRETE)
        info->features |= GPUHAL_FEATURE_UNIFIED_MEMORY;
    /* The size is given only where kernels can count on it, and on the usual operations. */
    const VkSubgroupFeatureFlags usual =
        VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    bool steady = p->v13.minSubgroupSize == p->v13.maxSubgroupSize ||
                  (p->v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
    if (steady && (p->v11.subgroupSupportedOperations & usual) == usual)
        info->subgroup_size = p->v11.subgroupSize;
}

gpuhal_status ghal_vulkan_describe(void *instance, uint32_t index, gpuhal_device_info *info) {
    vulkan_physical p;
    GHAL_TRY(ghal_vulkan_survey(instance, index, &p));
    snprintf(info->name, sizeof info->name, "%.127s", p.properties.deviceName);
    ghal_set_vendor(info, p.properties.vendorID);
    memcpy(info->pci_address, p.pci_address, sizeof info->pci_address);
    memcpy(info->uuid, p.v11.deviceUUID, sizeof info->uuid);
    info->product_id = p.properties.deviceID;
    if (p.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
        info->kind = GPUHAL_DEVICE_SOFTWARE;
    else if (p.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU)
        info->kind = GPUHAL_DEVICE_INTEGRATED;
    info->dialect = GPUHAL_DIALECT_VULKAN;
    info->compute_major = VK_API_VERSION_MAJOR(p.properties.apiVersion);
    info->compute_minor = VK_API_VERSION_MINOR(p.properties.apiVersion);
    info->compute_units = p.compute_units;
    if (p.obstacle) {
        ghal_set_obstacle(info, p.obstacle);
        return GPUHAL_OK;
    }
    info->memory_total = p.memory.memoryHeaps[p.heap].size;
    info->memory_available = available_memory(instance, &p);
    describe_limits(&p, info);
    describe_features(&p, info);
    return GPUHAL_OK;
}
