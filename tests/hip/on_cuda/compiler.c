/* hiprtc's calls, forwarded to NVRTC. */
#include "hip/fake.h"

#include <nvrtc.h>
#include <stdio.h>
#include <string.h>

#define FORWARD(call) return (hiprtcResult)(call)

const char *hiprtcGetErrorString(hiprtcResult result) {
    return nvrtcGetErrorString((nvrtcResult)result);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *prog, const char *src, const char *name,
                                 int numHeaders, const char *CONST_FROM_ROCM_7 *headers,
                                 const char *CONST_FROM_ROCM_7 *includeNames) {
    FORWARD(nvrtcCreateProgram((nvrtcProgram *)prog, src, name, numHeaders, headers, includeNames));
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *prog) {
    FORWARD(nvrtcDestroyProgram((nvrtcProgram *)prog));
}

/* The target that runtime.c gave is "gfx0:" and then NVIDIA's own. */
hiprtcResult hiprtcCompileProgram(hiprtcProgram prog, int numOptions,
                                  const char *CONST_FROM_ROCM_7 *options) {
    static const char prefix[] = "--gpu-architecture=gfx0:";
    enum { MAX_OPTIONS = 8 };
    char architecture[64];
    const char *passed[MAX_OPTIONS];
    if (numOptions > MAX_OPTIONS)
        return HIPRTC_ERROR_INVALID_OPTION;
    for (int i = 0; i < numOptions; i++) {
        passed[i] = options[i];
        if (strncmp(options[i], prefix, strlen(prefix)) == 0) {
            snprintf(architecture, sizeof architecture, "--gpu-architecture=%s",
                     options[i] + strlen(prefix));
            passed[i] = architecture;
        }
    }
    FORWARD(nvrtcCompileProgram((nvrtcProgram)prog, numOptions, passed));
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram prog, size_t *logSizeRet) {
    FORWARD(nvrtcGetProgramLogSize((nvrtcProgram)prog, logSizeRet));
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram prog, char *log) {
    FORWARD(nvrtcGetProgramLog((nvrtcProgram)prog, log));
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram prog, size_t *codeSizeRet) {
    FORWARD(nvrtcGetCUBINSize((nvrtcProgram)prog, codeSizeRet));
}

hiprtcResult hiprtcGetCode(hiprtcProgram prog, char *code) {
    FORWARD(nvrtcGetCUBIN((nvrtcProgram)prog, code));
}
