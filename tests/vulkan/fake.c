#include "vulkan/fake.h"

#include <vulkan/vulkan_core.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SUBSET "VK_KHR_portability_subset"

fake_controls fake;

static const uint64_t heap_sizes[FAKE_HEAPS] = {4 << 20, 8 << 20, 2 << 20};

#define CHANGED_CALLS(X)                      \
    X(CreateInstance)                         \
    X(EnumeratePhysicalDevices)               \
    X(EnumerateDeviceExtensionProperties)     \
    X(GetPhysicalDeviceProperties)            \
    X(GetPhysicalDeviceProperties2)           \
    X(GetPhysicalDeviceMemoryProperties2)     \
    X(GetPhysicalDeviceQueueFamilyProperties) \
    X(CreateDevice)                           \
    X(GetDeviceProcAddr)                      \
    X(GetDeviceQueue)                         \
    X(GetBufferMemoryRequirements)            \
    X(AllocateMemory)                         \
    X(CreateShaderModule)                     \
    X(CreateComputePipelines)                 \
    X(CmdDispatch)                            \
    X(QueueSubmit)                            \
    X(GetSemaphoreCounterValue)

static void *real_call(const char *name) {
    return dlsym(dlopen(REAL_LOADER, RTLD_NOW | RTLD_DEEPBIND), name);
}

#define REAL(name) (__extension__(PFN_vk##name) real_call("vk" #name))

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkInstance *instance) {
    if (fake.is_moltenvk && !(info->flags & VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR))
        return VK_ERROR_INCOMPATIBLE_DRIVER;
    return REAL(CreateInstance)(info, allocator, instance);
}

static VkResult EnumeratePhysicalDevices(VkInstance instance, uint32_t *count,
                                         VkPhysicalDevice *devices) {
    VkResult result = REAL(EnumeratePhysicalDevices)(instance, count, devices);
    if (fake.is_moltenvk && devices)
        devices[(*count)++] = devices[0];
    return result;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *list) {
    VkResult result = REAL(EnumerateDeviceExtensionProperties)(device, layer, count, list);
    if (list && (fake.is_moltenvk || fake.is_apu))
        *list = fake.is_apu ? (VkExtensionProperties){VK_EXT_MEMORY_BUDGET_EXTENSION_NAME}
                            : (VkExtensionProperties){SUBSET};
    return result;
}

static void pose(VkPhysicalDeviceProperties *properties) {
    properties->driverVersion = fake.driver_version;
    properties->vendorID = 0x1002;
    properties->deviceType =
        fake.is_apu ? VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device,
                                        VkPhysicalDeviceProperties *properties) {
    REAL(GetPhysicalDeviceProperties)(device, properties);
    pose(properties);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                         VkPhysicalDeviceProperties2 *all) {
    REAL(GetPhysicalDeviceProperties2)(device, all);
    pose(&all->properties);
    for (VkBaseOutStructure *at = all->pNext; at && fake.is_moltenvk; at = at->pNext) {
        if (at->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
            ((VkPhysicalDeviceVulkan11Properties *)at)->deviceUUID[0] = 1;
        if (at->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
            ((VkPhysicalDeviceVulkan12Properties *)at)->driverID = VK_DRIVER_ID_MOLTENVK;
    }
}

/* The APU has a type for each heap, and the last is the host's. */
static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                               VkPhysicalDeviceMemoryProperties2 *all) {
    REAL(GetPhysicalDeviceMemoryProperties2)(device, all);
    VkPhysicalDeviceMemoryProperties *memory = &all->memoryProperties;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = all->pNext;
    for (uint32_t i = 0; i < FAKE_HEAPS && fake.is_apu; i++) {
        bool local = i + 1 < FAKE_HEAPS;
        memory->memoryHeapCount = memory->memoryTypeCount = FAKE_HEAPS;
        memory->memoryHeaps[i] = (VkMemoryHeap){heap_sizes[i], local};
        memory->memoryTypes[i] = (VkMemoryType){local ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                                      : VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                                            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                                                i};
        if (budget) {
            budget->heapBudget[i] = heap_sizes[i];
            budget->heapUsage[i] = fake.used[i];
        }
    }
}

static void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                        VkMemoryRequirements *needs) {
    REAL(GetBufferMemoryRequirements)(device, buffer, needs);
    if (fake.is_apu)
        needs->memoryTypeBits = (1 << FAKE_HEAPS) - 1;
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    VkMemoryAllocateInfo passed = *info;
    if (fake.is_apu) {
        uint32_t heap = info->memoryTypeIndex;
        if (fake.used[heap] + info->allocationSize > heap_sizes[heap])
            return VK_ERROR_OUT_OF_DEVICE_MEMORY;
        fake.used[heap] += info->allocationSize;
        passed.memoryTypeIndex = 0;
    }
    return REAL(AllocateMemory)(device, &passed, allocator, memory);
}

/* Lavapipe's one queue stands for two. */
static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t *count,
                                                   VkQueueFamilyProperties *families) {
    REAL(GetPhysicalDeviceQueueFamilyProperties)(device, count, families);
    if (families)
        families->queueCount = 2;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *device) {
    VkDeviceQueueCreateInfo queues = *info->pQueueCreateInfos;
    VkDeviceCreateInfo passed = *info;
    queues.queueCount = 1;
    passed.pQueueCreateInfos = &queues;
    if (fake.is_moltenvk &&
        (!passed.enabledExtensionCount ||
         strcmp(info->ppEnabledExtensionNames[--passed.enabledExtensionCount], SUBSET) != 0))
        return VK_ERROR_INITIALIZATION_FAILED;
    return REAL(CreateDevice)(physical, &passed, allocator, device);
}

static void GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *queue) {
    (void)index;
    REAL(GetDeviceQueue)(device, family, 0, queue);
}

/* Lanes that should trade values all take one lane's, and OpQuantizeToF16 flushes subnormals. */
static VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    enum { HEADER = 5, BOUND = 3, EXTENDED = 12, UNPACK_HALVES = 62, QUANTIZE = 116 };
    enum { SHUFFLE = 345, SHUFFLE_XOR = 346 };
    uint32_t *words = memcpy(malloc(2 * info->codeSize), info->pCode, HEADER * sizeof *words);
    uint32_t *end = words + HEADER;
    for (const uint32_t *at = info->pCode + HEADER; at < info->pCode + info->codeSize / sizeof *at;
         at += *at >> 16) {
        uint32_t *copy = memcpy(end, at, (*at >> 16) * sizeof *at);
        end += *at >> 16;
        if (fake.has_bad_subgroups && (*at & 0xffff) == SHUFFLE_XOR)
            *copy -= SHUFFLE_XOR - SHUFFLE;
        if (fake.flushes_halves && (*at & 0xffff) == EXTENDED && at[4] == UNPACK_HALVES) {
            copy[2] = words[BOUND]++;
            memcpy(end, (uint32_t[]){4 << 16 | QUANTIZE, at[1], at[2], copy[2]}, 4 * sizeof *at);
            end += 4;
        }
    }
    VkShaderModuleCreateInfo passed = *info;
    passed.pCode = words;
    passed.codeSize = (size_t)(end - words) * sizeof *words;
    VkResult result = REAL(CreateShaderModule)(device, &passed, allocator, module);
    free(words);
    return result;
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *info,
                                       const VkAllocationCallbacks *allocator, VkPipeline *made) {
    fake.pipelines++;
    fake.full_pipelines +=
        (info->stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT) != 0;
    return REAL(CreateComputePipelines)(device, cache, count, info, allocator, made);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    if (!fake.skips_kernels)
        REAL(CmdDispatch)(commands, x, y, z);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *info,
                            VkFence fence) {
    static atomic_int inside;
    fake.submissions++;
    fake.clashes += inside++ != 0;
    if (fake.dawdles)
        usleep(2000);
    VkResult result = REAL(QueueSubmit)(queue, count, info, fence);
    inside--;
    return result;
}

static VkResult GetSemaphoreCounterValue(VkDevice device, VkSemaphore semaphore, uint64_t *value) {
    *value = 0;
    return fake.dawdles ? VK_SUCCESS : REAL(GetSemaphoreCounterValue)(device, semaphore, value);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

static PFN_vkVoidFunction choose(const char *name, PFN_vkVoidFunction real) {
#define CHOOSE(call)                   \
    if (strcmp(name, "vk" #call) == 0) \
        return (PFN_vkVoidFunction)(call);
    CHANGED_CALLS(CHOOSE)
    return real;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return choose(name, REAL(GetDeviceProcAddr)(device, name));
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *pName) {
    return choose(pName, REAL(GetInstanceProcAddr)(instance, pName));
}
