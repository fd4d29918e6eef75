/* Building SPIR-V, through the cache on disk. */
#include "backends/level_zero/objects.h"

#include "backends/common/binaries.h"
#include "backends/common/spirv.h"
#include "platform/error.h"

#include <string.h>

enum { CAPABILITY_KERNEL = 6, MAX_CONSTANTS = 256 };

/* All that a binary depends on, and so its key. */
typedef struct recipe {
    uint32_t vendor_id;
    uint32_t device_id;
    uint32_t driver_version;
    uint32_t constant_count;
    uint32_t constant_ids[MAX_CONSTANTS];
    int64_t constant_values[MAX_CONSTANTS];
    uint32_t words[];
} recipe;

typedef struct build_job {
    const zero_device *device;
    const recipe *recipe;
    size_t code_size;
} build_job;

/* A driver refuses a constant that the module lacks, so only those that it declares are kept. */
static gpuhal_status read_module(recipe *r, const gpuhal_kernel_desc *desc) {
    GHAL_TRY(ghal_spirv_check_form(r->words, desc->code_size, GPUHAL_ERROR_INVALID_ARGUMENT));
    const uint32_t *end = r->words + desc->code_size / sizeof *end;
    bool for_kernels = false;
    for (const uint32_t *at = r->words + SPIRV_HEADER_WORDS; at < end; at += spirv_length(at)) {
        if (spirv_opcode(at) == OP_CAPABILITY && spirv_length(at) == 2 &&
            at[1] == CAPABILITY_KERNEL)
            for_kernels = true;
        if (spirv_sets_spec_id(at) && at[3] < desc->constant_count &&
            r->constant_count < MAX_CONSTANTS) {
            r->constant_ids[r->constant_count] = at[3];
            r->constant_values[r->constant_count++] = desc->constants[at[3]].value;
        }
    }
    if (!for_kernels)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "Level Zero takes SPIR-V made from OpenCL C, not a shader");
    return GPUHAL_OK;
}

static void *load(const void *job, const unsigned char *binary, size_t size) {
    const zero_device *device = ((const build_job *)job)->device;
    ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .format = ZE_MODULE_FORMAT_NATIVE,
                             .inputSize = size,
                             .pInputModule = binary,
                             .pBuildFlags = ""};
    ze_module_handle_t module = NULL;
    ze_result_t result = device->driver->zeModuleCreate(device->handle, device->adapter->handle,
                                                        &desc, &module, NULL);
    return result == ZE_RESULT_SUCCESS ? module : NULL;
}

static void store(const void *job, void *module, const ghal_cache_key *key) {
    const zero_device *device = ((const build_job *)job)->device;
    size_t size = 0;
    device->driver->zeModuleGetNativeBinary(module, &size, NULL);
    uint8_t *binary = size ? gpuhal_host_allocate(device->context, size) : NULL;
    if (binary &&
        device->driver->zeModuleGetNativeBinary(module, &size, binary) == ZE_RESULT_SUCCESS)
        ghal_disk_cache_write(key, binary, size);
    gpuhal_host_free(device->context, binary);
}

static void append_log(const zero_device *device, ze_module_build_log_handle_t log,
                       gpuhal_status status) {
    size_t size = 0;
    device->driver->zeModuleBuildLogGetString(log, &size, NULL);
    char *text = gpuhal_host_allocate(device->context, size + 1);
    if (text && device->driver->zeModuleBuildLogGetString(log, &size, text) == ZE_RESULT_SUCCESS)
        gpuhal_fail(status, "%s\n%s", gpuhal_last_error(), text);
    gpuhal_host_free(device->context, text);
}

static gpuhal_status compile(const void *state, void **compiled) {
    const build_job *job = state;
    const zero_device *device = job->device;
    const recipe *r = job->recipe;
    const void *values[MAX_CONSTANTS];
    for (uint32_t i = 0; i < r->constant_count; i++)
        values[i] = &r->constant_values[i];
    ze_module_constants_t constants = {r->constant_count, r->constant_ids, values};
    ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .format = ZE_MODULE_FORMAT_IL_SPIRV,
                             .inputSize = job->code_size,
                             .pInputModule = (const uint8_t *)r->words,
                             .pBuildFlags = "",
                             .pConstants = r->constant_count ? &constants : NULL};
    ze_module_handle_t module = NULL;
    ze_module_build_log_handle_t log = NULL;
    gpuhal_status status = ZERO_CALL(device->driver, zeModuleCreate, device->handle,
                                     device->adapter->handle, &desc, &module, &log);
    *compiled = module;
    if (log && status != GPUHAL_OK)
        append_log(device, log, status);
    if (log)
        device->driver->zeModuleBuildLogDestroy(log);
    return status;
}

static gpuhal_status follow(const zero_device *device, recipe *r, const gpuhal_kernel_desc *desc,
                            void **built) {
    static const ghal_build_steps steps = {"Level Zero module", load, compile, store};
    GHAL_TRY(read_module(r, desc));
    const build_job job = {device, r, desc->code_size};
    const ghal_cache_key key = {"level_zero", r, sizeof *r + desc->code_size};
    return ghal_build_through_cache(device->context, &steps, &job, &key, desc->entry, built);
}

static gpuhal_status build(void *state, const gpuhal_kernel_desc *desc, void **module) {
    const zero_device *device = state;
    recipe *r = gpuhal_host_allocate(device->context, sizeof *r + desc->code_size);
    if (!r)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    r->vendor_id = device->adapter->properties.vendorId;
    r->device_id = device->adapter->properties.deviceId;
    r->driver_version = device->adapter->driver_version;
    memcpy(r->words, desc->code, desc->code_size);
    gpuhal_status status = follow(device, r, desc, module);
    gpuhal_host_free(device->context, r);
    return status;
}

static void release(void *device, void *module) {
    ((zero_device *)device)->driver->zeModuleDestroy(module);
}

const ghal_module_maker ghal_zero_module_maker = {build, release};
