/* The parameters of a kernel written in OpenCL C, which OpenCL and Level Zero both run: a pointer
 * for each binding, perhaps with an offset after it, then the scalars, then perhaps a local
 * pointer. */
#ifndef GHAL_SIGNATURE_H
#define GHAL_SIGNATURE_H

#include <gpuhal/backend.h>

typedef struct ghal_signature {
    bool takes_offsets;
    bool takes_shared;
} ghal_signature;

/* Fails unless the descriptor accounts for the kernel's `count` parameters. */
gpuhal_status ghal_signature_match(ghal_signature *signature, const gpuhal_kernel_desc *desc,
                                   uint32_t count);
/* That failure, for a mismatch that only the driver can see. */
gpuhal_status ghal_signature_refuse(const gpuhal_kernel_desc *desc, uint32_t count);

typedef struct ghal_bound_memory {
    void *memory; /* a cl_mem, or an address */
    uint64_t offset;
} ghal_bound_memory;

typedef struct ghal_argument {
    size_t size;
    const void *value; /* NULL for local memory */
} ghal_argument;

enum { GHAL_MAX_ARGUMENTS = 2 * GPUHAL_MAX_BINDINGS + 2 };

/* Lists a dispatch's arguments, which point into `bindings` and its scalars. Returns how many. */
uint32_t ghal_signature_arguments(ghal_signature signature, const gpuhal_command *dispatch,
                                  const ghal_bound_memory *bindings,
                                  ghal_argument arguments[GHAL_MAX_ARGUMENTS]);

#endif
