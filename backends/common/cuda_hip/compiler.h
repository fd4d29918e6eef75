/* Source code compiled by NVRTC or hiprtc, which is opened only when there is source to compile.
 * Include the vendor's header for it first. */
#include "backends/common/code.h"
#include "backends/common/driver.h"
#include "platform/error.h"
#include "platform/library.h"
#include "platform/numbers.h"

#include <stdio.h>
#include <string.h>

/* The vendor defines this. */
static gpuhal_status open_library(const cuda_hip_device *device, void **library);

#define RTC_NAME EITHER("NVRTC", "hiprtc")
#define RTC_SUCCESS EITHER(NVRTC_SUCCESS, HIPRTC_SUCCESS)
typedef EITHER(nvrtcResult, hiprtcResult) rtc_result;

#define RTC_FUNCTIONS(X)                                                  \
    X(CreateProgram, nvrtcCreateProgram, hiprtcCreateProgram)             \
    X(DestroyProgram, nvrtcDestroyProgram, hiprtcDestroyProgram)          \
    X(CompileProgram, nvrtcCompileProgram, hiprtcCompileProgram)          \
    X(GetErrorString, nvrtcGetErrorString, hiprtcGetErrorString)          \
    X(GetProgramLogSize, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize) \
    X(GetProgramLog, nvrtcGetProgramLog, hiprtcGetProgramLog)             \
    X(GetCodeSize, nvrtcGetCUBINSize, hiprtcGetCodeSize)                  \
    X(GetCode, nvrtcGetCUBIN, hiprtcGetCode)

typedef struct compiler {
    gpuhal_context *context;
    void *library;
#define SLOT(name, cuda, hip) __typeof__(EITHER(cuda, hip)) *(name);
    RTC_FUNCTIONS(SLOT)
    EITHER(nvrtcProgram, hiprtcProgram) program;
} compiler;

static gpuhal_status open_compiler(const cuda_hip_device *device, compiler *rtc) {
    if (open_library(device, &rtc->library) != GPUHAL_OK)
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE,
                         EITHER("CUDA C", "HIP source") " needs " RTC_NAME " (%s)",
                         gpuhal_last_error());
#define SYMBOL(name, cuda, hip) {EITHER(#cuda, #hip), &rtc->name},
    const ghal_symbol symbols[] = {RTC_FUNCTIONS(SYMBOL)};
    return ghal_require_symbols(rtc->library, symbols, GHAL_COUNT(symbols), RTC_NAME " lacks");
}

static gpuhal_status check(const compiler *rtc, rtc_result result) {
    return result == RTC_SUCCESS
               ? GPUHAL_OK
               : GHAL_FAIL(GPUHAL_ERROR_COMPILE, RTC_NAME ": %s", rtc->GetErrorString(result));
}

static gpuhal_status create_program(compiler *rtc, const gpuhal_kernel_desc *desc) {
    size_t size;
    char *text = ghal_source_with_constants(rtc->context, desc, &size);
    if (!text)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    rtc_result result = rtc->CreateProgram(&rtc->program, text, desc->entry, 0, NULL, NULL);
    gpuhal_host_free(rtc->context, text);
    return check(rtc, result);
}

static void append_log(const compiler *rtc) {
    size_t size = 0;
    rtc->GetProgramLogSize(rtc->program, &size);
    char *log = gpuhal_host_allocate(rtc->context, size + 1);
    if (log && rtc->GetProgramLog(rtc->program, log) == RTC_SUCCESS)
        gpuhal_fail(GPUHAL_ERROR_COMPILE, "%s\n%s", gpuhal_last_error(), log);
    gpuhal_host_free(rtc->context, log);
}

static gpuhal_status compile(compiler *rtc, const gpuhal_kernel_desc *desc, const char *target,
                             void **image, size_t *size) {
    GHAL_TRY(create_program(rtc, desc));
    char architecture[128];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s", target);
    const char *options[] = {architecture, "--std=c++17", "-I", desc->include_directory};
    int option_count = desc->include_directory ? 4 : 2;
    if (check(rtc, rtc->CompileProgram(rtc->program, option_count, options))) {
        append_log(rtc);
        return GPUHAL_ERROR_COMPILE;
    }
    GHAL_TRY(check(rtc, rtc->GetCodeSize(rtc->program, size)));
    *image = gpuhal_host_allocate(rtc->context, *size);
    if (!*image)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    return check(rtc, rtc->GetCode(rtc->program, *image));
}

gpuhal_status API(compile)(const cuda_hip_device *device, const gpuhal_kernel_desc *desc,
                           const char *target, void **image, size_t *size) {
    compiler rtc = {.context = device->context};
    *image = NULL;
    gpuhal_status status = open_compiler(device, &rtc);
    if (status == GPUHAL_OK)
        status = compile(&rtc, desc, target, image, size);
    if (rtc.program)
        rtc.DestroyProgram(&rtc.program);
    ghal_library_close(rtc.library);
    if (status != GPUHAL_OK) {
        gpuhal_host_free(device->context, *image);
        *image = NULL;
    }
    return status;
}
