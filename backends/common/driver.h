/* A vendor's library: finding its functions, and reading its error codes. */
#ifndef GHAL_COMMON_DRIVER_H
#define GHAL_COMMON_DRIVER_H

#include <gpuhal/base.h>

typedef struct ghal_symbol {
    const char *name;
    void *slot; /* the address of a function pointer */
} ghal_symbol;

/* Fills every slot, or fails with "<complaint> <the first name that is missing>". */
gpuhal_status ghal_require_symbols(void *library, const ghal_symbol *symbols, size_t count,
                                   const char *complaint);

typedef struct ghal_vendor_error {
    int64_t code;
    gpuhal_status status;
    const char *name;
} ghal_vendor_error;

/* NULL for a code that is not among them. */
const ghal_vendor_error *ghal_find_vendor_error(const ghal_vendor_error *errors, size_t count,
                                                int64_t code);

#endif
