/* What an OpenCL device is and can do, from the standard's queries and its vendor's. */
#include "backends/opencl/objects.h"

#include "kernels/ops/interface.h"
#include "platform/error.h"
#include "platform/host_memory.h"
#include "platform/identity.h"
#include "platform/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Queries that Khronos's headers leave out. */
enum {
    PCI_BUS_ID_NV = 0x4008,
    PCI_SLOT_ID_NV = 0x4009,
    PCI_DOMAIN_ID_NV = 0x400a,
    PCIE_ID_AMD = 0x4034,
};

enum {
    WIDEST_TYPE = 128,    /* long16; a driver may pad local memory by as much */
    MOST_ALIGNMENT = 256, /* gpuhal_device_info's bound; see dispatch.c */
    FIRST_WITH_DP4A = 61, /* NVIDIA's compute capability */
    LARGEST_PCI_ID = 0xffff
};

#define QUERY(name, value) opencl_query(adapter, name, &(value), sizeof(value))

static cl_uint read_uint(const opencl_adapter *adapter, cl_device_info name) {
    cl_uint value = 0;
    QUERY(name, value);
    return value;
}

static cl_ulong read_ulong(const opencl_adapter *adapter, cl_device_info name) {
    cl_ulong value = 0;
    QUERY(name, value);
    return value;
}

/* A driver refuses a buffer that is too short, where cutting the text will do. */
static void read_text(const opencl_adapter *adapter, cl_device_info name, char *text, size_t size) {
    char whole[1024] = "";
    if (opencl_query(adapter, name, whole, sizeof whole - 1) && whole[0])
        snprintf(text, size, "%.*s", (int)size - 1, whole + strspn(whole, " "));
}

/* 12 for "OpenCL 1.2 ..." or "OpenCL C 1.2 ...". */
static unsigned read_version(const opencl_adapter *adapter, cl_device_info name) {
    char text[64] = "";
    read_text(adapter, name, text, sizeof text);
    char *rest;
    unsigned long major = strtoul(text + strcspn(text, "0123456789"), &rest, 10);
    return (unsigned)(major * 10 + (*rest == '.' ? strtoul(rest + 1, NULL, 10) : 0));
}

static bool has(const opencl_adapter *adapter, const char *extension) {
    size_t length = strlen(extension);
    for (const char *at = adapter->extensions; (at = strstr(at, extension)); at += length)
        if (at[length] == ' ' || !at[length])
            return true;
    return false;
}

static bool is_software(const opencl_adapter *adapter) {
    return read_ulong(adapter, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
}

/* 90 for compute capability 9.0, and zero for another vendor. */
static unsigned nvidia_architecture(const opencl_adapter *adapter) {
    if (!has(adapter, "cl_nv_device_attribute_query"))
        return 0;
    return read_uint(adapter, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
           read_uint(adapter, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
}

static bool has_subgroups(const opencl_adapter *adapter) {
    return has(adapter, "cl_khr_subgroups") || has(adapter, "cl_intel_subgroups") ||
           (read_version(adapter, CL_DEVICE_VERSION) >= 21 &&
            read_uint(adapter, CL_DEVICE_MAX_NUM_SUB_GROUPS));
}

gpuhal_status ghal_opencl_examine(opencl_adapter *adapter) {
    size_t size = 0;
    adapter->driver->clGetDeviceInfo(adapter->handle, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
    adapter->extensions = gpuhal_host_allocate(adapter->context, size + 1);
    if (!adapter->extensions)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    opencl_query(adapter, CL_DEVICE_EXTENSIONS, adapter->extensions, size);
    adapter->sub_buffer_alignment =
        (uint32_t)ghal_max(read_uint(adapter, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1);
    if (read_uint(adapter, CL_DEVICE_HOST_UNIFIED_MEMORY) &&
        read_version(adapter, CL_DEVICE_VERSION) >= 12) {
        opencl_device device = {0};
        adapter->shares_host_memory = ghal_opencl_attach(adapter, &device) == GPUHAL_OK &&
                                      ghal_opencl_sees_host_memory(&device);
        ghal_opencl_detach(&device);
    }
    return GPUHAL_OK;
}

static bool find_address(const opencl_adapter *adapter, cl_device_pci_bus_info_khr *pci) {
    if (has(adapter, "cl_khr_pci_bus_info") && QUERY(CL_DEVICE_PCI_BUS_INFO_KHR, *pci))
        return true;
    if (nvidia_architecture(adapter) && QUERY(PCI_BUS_ID_NV, pci->pci_bus)) {
        cl_uint slot = read_uint(adapter, PCI_SLOT_ID_NV);
        pci->pci_domain = read_uint(adapter, PCI_DOMAIN_ID_NV);
        pci->pci_device = slot >> 3;
        pci->pci_function = slot & 7;
        return true;
    }
    cl_device_topology_amd amd;
    if (!has(adapter, "cl_amd_device_attribute_query") || !QUERY(CL_DEVICE_TOPOLOGY_AMD, amd) ||
        amd.raw.type != CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD)
        return false;
    /* AMD's query has no domain. */
    *pci = (cl_device_pci_bus_info_khr){0, (cl_uchar)amd.pcie.bus, (cl_uchar)amd.pcie.device,
                                        (cl_uchar)amd.pcie.function};
    return true;
}

static void describe_identity(const opencl_adapter *adapter, gpuhal_device_info *info) {
    read_text(adapter, CL_DEVICE_NAME, info->name, sizeof info->name);
    read_text(adapter, CL_DEVICE_VENDOR, info->vendor, sizeof info->vendor);
    cl_uint vendor_id = read_uint(adapter, CL_DEVICE_VENDOR_ID);
    info->vendor_id = vendor_id <= LARGEST_PCI_ID ? vendor_id : 0;
    if (has(adapter, "cl_khr_device_uuid"))
        QUERY(CL_DEVICE_UUID_KHR, info->uuid);
    cl_device_pci_bus_info_khr pci = {0};
    if (find_address(adapter, &pci))
        ghal_format_pci_address(info->pci_address, pci.pci_domain, pci.pci_bus, pci.pci_device,
                                pci.pci_function);
    if (has(adapter, "cl_amd_device_attribute_query")) {
        read_text(adapter, CL_DEVICE_BOARD_NAME_AMD, info->name, sizeof info->name);
        info->product_id = read_uint(adapter, PCIE_ID_AMD) & LARGEST_PCI_ID;
        info->subgroup_size = read_uint(adapter, CL_DEVICE_WAVEFRONT_WIDTH_AMD);
    } else if (nvidia_architecture(adapter)) {
        info->subgroup_size = read_uint(adapter, CL_DEVICE_WARP_SIZE_NV);
    } else if (has(adapter, "cl_intel_device_attribute_query")) {
        info->product_id = read_uint(adapter, CL_DEVICE_ID_INTEL) & LARGEST_PCI_ID;
    }
}

static void describe_limits(const opencl_adapter *adapter, gpuhal_device_info *info) {
    size_t threads = 0;
    size_t sizes[8] = {0};
    QUERY(CL_DEVICE_MAX_WORK_GROUP_SIZE, threads);
    QUERY(CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes);
    info->max_workgroup_threads = (uint32_t)ghal_min(threads, UINT32_MAX);
    for (int axis = 0; axis < 3; axis++) {
        info->max_workgroup_size[axis] = (uint32_t)ghal_min(sizes[axis], UINT32_MAX);
        /* OpenCL states no limit, but the hardware under it has these. */
        info->max_workgroup_count[axis] = axis ? UINT16_MAX : INT32_MAX;
    }
    info->compute_units = read_uint(adapter, CL_DEVICE_MAX_COMPUTE_UNITS);
    info->binding_alignment = (uint32_t)ghal_min(adapter->sub_buffer_alignment, MOST_ALIGNMENT);
    info->max_shared_size =
        ghal_max(read_ulong(adapter, CL_DEVICE_LOCAL_MEM_SIZE), WIDEST_TYPE) - WIDEST_TYPE;
    info->memory_total = read_ulong(adapter, CL_DEVICE_GLOBAL_MEM_SIZE);
    info->max_allocation_size = read_ulong(adapter, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    info->max_buffer_size = info->max_allocation_size;
    info->max_binding_size = info->max_allocation_size;
}

static uint32_t features_of(const opencl_adapter *adapter) {
    uint32_t features = GPUHAL_FEATURE_MIXED_ACCESS;
    if (has(adapter, "cl_khr_fp16"))
        features |= GPUHAL_FEATURE_F16;
    if (has(adapter, "cl_khr_integer_dot_product") ||
        nvidia_architecture(adapter) >= FIRST_WITH_DP4A)
        features |= GPUHAL_FEATURE_INTEGER_DOT;
    if (read_uint(adapter, CL_DEVICE_HOST_UNIFIED_MEMORY))
        features |= GPUHAL_FEATURE_UNIFIED_MEMORY;
    if (adapter->shares_host_memory)
        features |= GPUHAL_FEATURE_MAPPABLE | GPUHAL_FEATURE_HOST_IMPORT;
    return features;
}

static const char *find_obstacle(const opencl_adapter *adapter, const gpuhal_device_info *info) {
    char profile[32] = "";
    read_text(adapter, CL_DEVICE_PROFILE, profile, sizeof profile);
    if (!read_uint(adapter, CL_DEVICE_AVAILABLE))
        return "its driver says that it is not available";
    if (read_version(adapter, CL_DEVICE_VERSION) < 12)
        return "its OpenCL is older than 1.2";
    if (!read_uint(adapter, CL_DEVICE_COMPILER_AVAILABLE))
        return "its driver has no compiler";
    if (!read_uint(adapter, CL_DEVICE_ENDIAN_LITTLE))
        return "it is big-endian";
    if (strcmp(profile, "FULL_PROFILE") != 0 && !has(adapter, "cles_khr_int64"))
        return "it has no 64-bit integers";
    if (ghal_min(info->max_workgroup_threads, info->max_workgroup_size[0]) < PORTABLE_THREADS)
        return "its workgroups are too small";
    return NULL;
}

gpuhal_status ghal_opencl_describe(const opencl_adapter *adapter, gpuhal_device_info *info) {
    cl_device_type type;
    GHAL_TRY(OPENCL_CALL(adapter->driver, clGetDeviceInfo, adapter->handle, CL_DEVICE_TYPE,
                         sizeof type, &type, NULL));
    describe_identity(adapter, info);
    describe_limits(adapter, info);
    info->dialect = GPUHAL_DIALECT_OPENCL;
    info->features = features_of(adapter);
    if (type & CL_DEVICE_TYPE_CPU)
        info->kind = GPUHAL_DEVICE_SOFTWARE;
    else if (info->features & GPUHAL_FEATURE_UNIFIED_MEMORY)
        info->kind = GPUHAL_DEVICE_INTEGRATED;
    unsigned version = read_version(adapter, CL_DEVICE_VERSION);
    info->compute_major = version / 10;
    info->compute_minor = version % 10;
    ghal_set_obstacle(info, find_obstacle(adapter, info));
    return GPUHAL_OK;
}

uint64_t ghal_opencl_available_memory(const opencl_adapter *adapter) {
    uint64_t available = GPUHAL_UNKNOWN;
    size_t kibibytes[2] = {0}; /* in all, and in the largest block */
    if (is_software(adapter) || read_uint(adapter, CL_DEVICE_HOST_UNIFIED_MEMORY))
        available = ghal_host_memory_query("").available;
    if (has(adapter, "cl_amd_device_attribute_query") &&
        QUERY(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, kibibytes))
        available = (uint64_t)kibibytes[0] << 10;
    return available == GPUHAL_UNKNOWN
               ? available
               : ghal_min(available, read_ulong(adapter, CL_DEVICE_GLOBAL_MEM_SIZE));
}

void ghal_opencl_build_options(const opencl_adapter *adapter, char *options, size_t size) {
    bool dot = has(adapter, "cl_khr_integer_dot_product");
    bool subgroups = has_subgroups(adapter);
    const char *language = "1.2";
    if ((dot || subgroups) && read_version(adapter, CL_DEVICE_VERSION) >= 30)
        language = "3.0";
    else if (subgroups && read_version(adapter, CL_DEVICE_OPENCL_C_VERSION) >= 20)
        language = "2.0";
    else
        subgroups = has(adapter, "cl_intel_subgroups");
    /* Some drivers print their count of warnings. */
    snprintf(options, size,
             "-w -cl-std=CL%s -DGPUHAL_SUBGROUPS=%d -DGPUHAL_INTEGER_DOT=%d -DGPUHAL_NVIDIA=%u",
             language, subgroups, dot, nvidia_architecture(adapter));
}
