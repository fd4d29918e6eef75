/* The fake's modules and kernels. A CPU driver that takes SPIR-V gets it. PoCL 3 takes none, so
 * it gets the OpenCL C that the module was made from, known by one of its kernels' names. */
#include "level_zero/fake.h"

#include "ops/launch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { CONSTANTS = 2 };

extern const ghal_blob fake_suite;
extern const gpuhal_portable_desc ghal_fake_matmul_kernel, ghal_fake_matvec_integer_matvec_kernel,
    fake_row_sums_kernel;

/* A module is its own native binary. */
typedef struct module {
    cl_program program;
    size_t size; /* of all this */
    uint32_t constant_count;
    uint32_t ids[CONSTANTS];
    int64_t values[CONSTANTS];
    size_t code_size;
    char code[];
} module;

typedef struct kernel {
    cl_kernel handle;
    size_t local_size[3];
} kernel;

static const char build_log[] = "the fake cannot build this module";

static cl_program from_spirv(const module *m) {
    cl_program program = clCreateProgramWithIL(fake_host.context, m->code, m->code_size, NULL);
    for (uint32_t i = 0; program && i < m->constant_count; i++)
        EXPECT(clSetProgramSpecializationConstant(program, m->ids[i], sizeof *m->values,
                                                  &m->values[i]) == CL_SUCCESS);
    return program;
}

static const char *source_of(const gpuhal_portable_desc *kernels) {
    const gpuhal_portable_code *code = kernels->codes;
    while (code->dialect != GPUHAL_DIALECT_OPENCL)
        code++;
    return code->code;
}

static cl_program from_source(const module *m) {
    const struct {
        const char *name;
        const char *source;
    } known[] = {{"portable_matmul", source_of(&ghal_fake_matmul_kernel)},
                 {"portable_row_sums", source_of(&fake_row_sums_kernel)},
                 {"portable_integer_matvec", source_of(&ghal_fake_matvec_integer_matvec_kernel)},
                 {"linger", fake_suite.bytes}};
    int64_t values[CONSTANTS] = {0};
    for (uint32_t i = 0; i < m->constant_count; i++)
        values[m->ids[i]] = m->values[i];
    char macros[128];
    snprintf(macros, sizeof macros, "#define WEIGHT (%" PRId64 ")\n#define BIAS (%" PRId64 ")\n",
             values[0], values[1]);
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        const char *parts[] = {known[i].source == fake_suite.bytes ? macros : "#line 1\n",
                               known[i].source};
        if (memmem(m->code, m->code_size, known[i].name, strlen(known[i].name)))
            return clCreateProgramWithSource(fake_host.context, 2, parts, NULL, NULL);
    }
    return NULL;
}

/* With the OpenCL backend's options for PoCL, whose cache then serves both. */
static bool build(module *m) {
    char versions[256] = "";
    clGetDeviceInfo(fake_host.device, CL_DEVICE_IL_VERSION, sizeof versions, versions, NULL);
    const char *options =
        *versions
            ? ""
            : "-w -cl-std=CL1.2 -DGPUHAL_SUBGROUPS=0 -DGPUHAL_INTEGER_DOT=0 -DGPUHAL_NVIDIA=0";
    m->program = *versions ? from_spirv(m) : from_source(m);
    return m->program && clBuildProgram(m->program, 0, NULL, options, NULL, NULL) == CL_SUCCESS;
}

static module *read_spirv(const ze_module_desc_t *desc) {
    module *m = fake_new(sizeof *m + desc->inputSize);
    m->size = sizeof *m + desc->inputSize;
    m->code_size = desc->inputSize;
    memcpy(m->code, desc->pInputModule, desc->inputSize);
    const ze_module_constants_t *constants = desc->pConstants;
    for (; constants && m->constant_count < constants->numConstants; m->constant_count++) {
        uint32_t i = m->constant_count;
        EXPECT(i < CONSTANTS && constants->pConstantIds[i] < CONSTANTS);
        m->ids[i] = constants->pConstantIds[i];
        m->values[i] = *(const int64_t *)constants->pConstantValues[i];
    }
    fake.compilations++;
    return m;
}

ze_result_t zeModuleCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                           const ze_module_desc_t *desc, ze_module_handle_t *phModule,
                           ze_module_build_log_handle_t *phBuildLog) {
    EXPECT(hContext && hDevice && desc->stype == ZE_STRUCTURE_TYPE_MODULE_DESC);
    if (phBuildLog)
        *phBuildLog = fake_new(1);
    module *m;
    if (desc->format == ZE_MODULE_FORMAT_IL_SPIRV)
        m = read_spirv(desc);
    else if (desc->inputSize > sizeof *m &&
             ((const module *)desc->pInputModule)->size == desc->inputSize)
        m = memcpy(fake_new(desc->inputSize), desc->pInputModule, desc->inputSize);
    else
        return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    if (!build(m)) {
        zeModuleDestroy((ze_module_handle_t)m);
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    *phModule = (ze_module_handle_t)m;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleDestroy(ze_module_handle_t hModule) {
    module *m = (module *)hModule;
    if (m->program)
        clReleaseProgram(m->program);
    return fake_delete(m);
}

static ze_result_t hand_out(const void *bytes, size_t size, size_t *room, void *target) {
    EXPECT(!target || *room >= size);
    *room = size;
    if (target)
        memcpy(target, bytes, size);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetNativeBinary(ze_module_handle_t hModule, size_t *pSize,
                                    uint8_t *pModuleNativeBinary) {
    return hand_out(hModule, ((module *)hModule)->size, pSize, pModuleNativeBinary);
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t hModuleBuildLog, size_t *pSize,
                                      char *pBuildLog) {
    EXPECT(hModuleBuildLog);
    return hand_out(build_log, sizeof build_log, pSize, pBuildLog);
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t hModuleBuildLog) {
    return fake_delete(hModuleBuildLog);
}

ze_result_t zeKernelCreate(ze_module_handle_t hModule, const ze_kernel_desc_t *desc,
                           ze_kernel_handle_t *phKernel) {
    EXPECT(desc->stype == ZE_STRUCTURE_TYPE_KERNEL_DESC);
    cl_kernel handle = clCreateKernel(((module *)hModule)->program, desc->pKernelName, NULL);
    if (!handle)
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    kernel *made = fake_new(sizeof *made);
    made->handle = handle;
    *phKernel = (ze_kernel_handle_t)made;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t hKernel) {
    clReleaseKernel(((kernel *)hKernel)->handle);
    return fake_delete(hKernel);
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t hKernel,
                                  ze_kernel_properties_t *pKernelProperties) {
    EXPECT(pKernelProperties->stype == ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
    cl_kernel handle = ((kernel *)hKernel)->handle;
    size_t required[3] = {0};
    clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &pKernelProperties->numKernelArgs,
                    NULL);
    clGetKernelWorkGroupInfo(handle, fake_host.device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                             sizeof required, required, NULL);
    pKernelProperties->requiredGroupSizeX = (uint32_t)required[0];
    pKernelProperties->requiredGroupSizeY = (uint32_t)required[1];
    pKernelProperties->requiredGroupSizeZ = (uint32_t)required[2];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t hKernel, uint32_t groupSizeX,
                                 uint32_t groupSizeY, uint32_t groupSizeZ) {
    kernel *k = (kernel *)hKernel;
    *k = (kernel){k->handle, {groupSizeX, groupSizeY, groupSizeZ}};
    return ZE_RESULT_SUCCESS;
}

/* A value is taken for a pointer if it points into an allocation. */
ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t hKernel, uint32_t argIndex, size_t argSize,
                                     const void *pArgValue) {
    cl_kernel handle = ((kernel *)hKernel)->handle;
    void *pointer = NULL;
    void *base;
    size_t size;
    if (pArgValue && argSize == sizeof pointer)
        memcpy(&pointer, pArgValue, sizeof pointer);
    cl_int result = zeMemGetAddressRange(NULL, pointer, &base, &size) == ZE_RESULT_SUCCESS
                        ? clSetKernelArgSVMPointer(handle, argIndex, pointer)
                        : clSetKernelArg(handle, argIndex, argSize, pArgValue);
    return result == CL_SUCCESS ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
}

cl_int fake_launch(cl_command_queue queue, ze_kernel_handle_t handle,
                   const ze_group_count_t *groups) {
    const kernel *k = (kernel *)handle;
    size_t global_size[] = {groups->groupCountX * k->local_size[0],
                            groups->groupCountY * k->local_size[1],
                            groups->groupCountZ * k->local_size[2]};
    return clEnqueueNDRangeKernel(queue, k->handle, 3, NULL, global_size, k->local_size, 0, NULL,
                                  NULL);
}
