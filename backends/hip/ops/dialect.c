/* The portable kernels for AMD GPUs: a code object for each target of the build, and the source
 * for hiprtc to compile for any other. */
#include "ops/dialect.h"
#include "backends/hip/ops/targets.h"

#include <string.h>

extern const ghal_blob ghal_hip_source;

#define DECLARE_CODE(target) extern const ghal_blob ghal_hip_##target;
HIP_TARGETS(DECLARE_CODE)

#define DIALECT(code_language, blob) \
    { .language = (code_language), .code = &(blob), .portable = GHAL_PORTABLE_IN_ONE_MODULE }
#define TARGET_ENTRY(target) {#target, DIALECT(GPUHAL_LANGUAGE_HSACO, ghal_hip_##target)},

static const struct hip_target_entry {
    const char *architecture;
    ghal_dialect dialect;
} targets[] = {HIP_TARGETS(TARGET_ENTRY){NULL, DIALECT(GPUHAL_LANGUAGE_HIP, ghal_hip_source)}};

static const ghal_dialect *for_device(const gpuhal_device_info *info) {
    const struct hip_target_entry *target = targets;
    while (target->architecture && strcmp(target->architecture, info->architecture) != 0)
        target++;
    return &target->dialect;
}

const ghal_dialect ghal_hip_dialect = {.for_device = for_device};
