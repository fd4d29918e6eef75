#include "ops/dialect.h"

extern const ghal_blob ghal_metal_portable;

const ghal_dialect ghal_metal_dialect = {
    .language = GPUHAL_LANGUAGE_METAL,
    .code = &ghal_metal_portable,
    .portable = GHAL_PORTABLE_IN_ONE_MODULE,
};
