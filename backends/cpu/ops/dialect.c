/* The portable kernels as C functions. */
#include "backends/cpu/ops/table.h"

#define PORTABLE_CODE(name) ghal_host_##name##_kernel
PORTABLE_KERNELS(GHAL_DECLARE_PORTABLE)

#define PORTABLE(name, decodes) GHAL_PORTABLE_ENTRY(name, 1, false)

const ghal_dialect ghal_host_dialect = {
    .language = GPUHAL_LANGUAGE_HOST,
    .portable = {PORTABLE_KERNELS(PORTABLE)},
    .rules = rules,
};
