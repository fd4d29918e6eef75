/* The fake's drivers, devices, contexts and memory. */
#include "level_zero/fake.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEVICES = 2, MAX_PLATFORMS = 8, MEMORY_SIZE = 1 << 30 };

typedef struct allocation {
    struct allocation *next;
    char *base;
    size_t size;
} allocation;

fake_controls fake;
host_driver fake_host;
static char devices[DEVICES];
static atomic_int contexts;
static allocation *allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void fake_abort(const char *call, const char *rule) {
    fprintf(stderr, "%s broke a rule of the fake: %s\n", call, rule);
    abort();
}

void *fake_new(size_t size) {
    void *object = calloc(1, size);
    EXPECT(object);
    fake_host.objects++;
    return object;
}

ze_result_t fake_delete(void *object) {
    free(object);
    fake_host.objects--;
    return ZE_RESULT_SUCCESS;
}

static uint32_t index_of(ze_device_handle_t device) {
    EXPECT((char *)device >= devices && (char *)device < devices + DEVICES);
    return (uint32_t)((char *)device - devices);
}

static void find_host_driver(void) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    host_driver *host = &fake_host;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS && !host->context; i++)
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &host->device, NULL) == CL_SUCCESS)
            host->context = clCreateContext(NULL, 1, &host->device, NULL, NULL, NULL);
}

ze_result_t zeInit(ze_init_flags_t flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    EXPECT(flags == ZE_INIT_FLAG_GPU_ONLY);
    pthread_once(&once, find_host_driver);
    return fake_host.context ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

/* Level Zero's way of listing: a count of zero asks how many there are. */
static uint32_t to_list(uint32_t *count, uint32_t have, const void *array) {
    bool fills = *count && array;
    *count = fills && *count < have ? *count : have;
    return fills ? *count : 0;
}

ze_result_t zeDriverGet(uint32_t *pCount, ze_driver_handle_t *phDrivers) {
    if (to_list(pCount, 1, phDrivers))
        *phDrivers = (ze_driver_handle_t)&fake_host;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t hDriver, ze_api_version_t *version) {
    EXPECT(hDriver);
    *version = ZE_API_VERSION_1_3;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t hDriver,
                                  ze_driver_properties_t *pDriverProperties) {
    EXPECT(hDriver && pDriverProperties->stype == ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
    pDriverProperties->driverVersion = 1;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t hDriver, uint32_t *pCount,
                        ze_device_handle_t *phDevices) {
    EXPECT(hDriver);
    for (uint32_t i = to_list(pCount, DEVICES, phDevices); i-- > 0;)
        phDevices[i] = (ze_device_handle_t)&devices[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t hDevice,
                                  ze_device_properties_t *pDeviceProperties) {
    EXPECT(pDeviceProperties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
    *pDeviceProperties = (ze_device_properties_t){
        .stype = pDeviceProperties->stype,
        .type = ZE_DEVICE_TYPE_GPU,
        .vendorId = 0x8086,
        .deviceId = 0x1234,
        .flags = index_of(hDevice) ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0,
        .maxMemAllocSize = MEMORY_SIZE / 4,
        .numSubslicesPerSlice = 2,
        .numSlices = 1,
        .timerResolution = FAKE_TICKS_A_SECOND,
        .timestampValidBits = FAKE_TIMER_BITS,
        .uuid.id = {0x86, 0x80, (uint8_t)index_of(hDevice)},
        .name = "fake Level Zero"};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t hDevice,
                                         ze_device_compute_properties_t *pComputeProperties) {
    ze_structure_type_t type = pComputeProperties->stype;
    EXPECT(hDevice && type == ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
    *pComputeProperties = (ze_device_compute_properties_t){
        type, NULL, 256, 256, 256, 256, UINT32_MAX, UINT32_MAX, UINT32_MAX, 16384, 3, {8, 16, 32}};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t hDevice,
                                        ze_device_module_properties_t *pModuleProperties) {
    EXPECT(hDevice && pModuleProperties->stype == ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
    pModuleProperties->spirvVersionSupported = ZE_MAKE_VERSION(1, 2);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                        ze_device_memory_properties_t *pMemProperties) {
    for (uint32_t i = to_list(pCount, 2, pMemProperties); i-- > 0;) {
        EXPECT(hDevice && pMemProperties[i].stype == ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        pMemProperties[i].totalSize = MEMORY_SIZE / 2;
    }
    return ZE_RESULT_SUCCESS;
}

/* The first group only copies. */
ze_result_t zeDeviceGetCommandQueueGroupProperties(
    ze_device_handle_t hDevice, uint32_t *pCount,
    ze_command_queue_group_properties_t *pCommandQueueGroupProperties) {
    for (uint32_t i = to_list(pCount, 2, pCommandQueueGroupProperties); i-- > 0;) {
        ze_command_queue_group_properties_t *group = &pCommandQueueGroupProperties[i];
        EXPECT(hDevice && group->stype == ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        group->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY |
                       (i ? ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE : 0);
        group->numQueues = 2;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t hDevice,
                                        ze_pci_ext_properties_t *pPciProperties) {
    EXPECT(pPciProperties->stype == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    pPciProperties->address = (ze_pci_address_ext_t){0xfffe, 0xa0 + index_of(hDevice), 2, 1};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextCreate(ze_driver_handle_t hDriver, const ze_context_desc_t *desc,
                            ze_context_handle_t *phContext) {
    EXPECT(hDriver && desc->stype == ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    contexts++;
    *phContext = (ze_context_handle_t)&contexts;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextDestroy(ze_context_handle_t hContext) {
    int left = --contexts;
    EXPECT(hContext && (left || !fake_host.objects));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate(size_t size, size_t alignment, void **address) {
    EXPECT(size && alignment && !(alignment & (alignment - 1)));
    if (size > MEMORY_SIZE / 4)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    allocation *made = fake_new(sizeof *made);
    EXPECT(posix_memalign(address, alignment, size) == 0);
    pthread_mutex_lock(&lock);
    *made = (allocation){allocations, *address, size};
    allocations = made;
    pthread_mutex_unlock(&lock);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocDevice(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr) {
    EXPECT(hContext && hDevice && device_desc->stype == ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    return allocate(size, alignment, pptr);
}

ze_result_t zeMemAllocHost(ze_context_handle_t hContext, const ze_host_mem_alloc_desc_t *host_desc,
                           size_t size, size_t alignment, void **pptr) {
    EXPECT(hContext && host_desc->stype == ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    return fake.is_full ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : allocate(size, alignment, pptr);
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                        void *ptr, size_t size) {
    EXPECT(hContext && hDevice && ptr && size);
    return fake.is_full ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr) {
    pthread_mutex_lock(&lock);
    allocation **link = &allocations;
    while (*link && (*link)->base != ptr)
        link = &(*link)->next;
    allocation *found = *link;
    EXPECT(hContext && found);
    *link = found->next;
    pthread_mutex_unlock(&lock);
    free(ptr);
    return fake_delete(found);
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t hContext, const void *ptr, void **pBase,
                                 size_t *pSize) {
    (void)hContext;
    pthread_mutex_lock(&lock);
    const allocation *at = allocations;
    while (at && (uintptr_t)ptr - (uintptr_t)at->base >= at->size)
        at = at->next;
    if (at) {
        *pBase = at->base;
        *pSize = at->size;
    }
    pthread_mutex_unlock(&lock);
    return at ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNKNOWN;
}
