#include "backends/common/driver.h"

#include "platform/error.h"
#include "platform/library.h"

gpuhal_status ghal_require_symbols(void *library, const ghal_symbol *symbols, size_t count,
                                   const char *complaint) {
    for (size_t i = 0; i < count; i++)
        if (!ghal_library_find(library, symbols[i].name, symbols[i].slot))
            return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s %s", complaint, symbols[i].name);
    return GPUHAL_OK;
}

const ghal_vendor_error *ghal_find_vendor_error(const ghal_vendor_error *errors, size_t count,
                                                int64_t code) {
    for (size_t i = 0; i < count; i++)
        if (errors[i].code == code)
            return &errors[i];
    return NULL;
}
