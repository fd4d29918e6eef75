/* Kernels' source on its way to a compiler. */
#ifndef GHAL_CODE_H
#define GHAL_CODE_H

#include <gpuhal/backend.h>

/* The constants as macros, then the code with its own line numbers, then a NUL that *size does not
 * count. NULL when memory runs out. Free it with gpuhal_host_free. */
char *ghal_source_with_constants(gpuhal_context *context, const gpuhal_kernel_desc *desc,
                                 size_t *size);

#endif
