/* Making kernels from what gpuhal_add_kernels built: a caller's, and the library's own. */
#ifndef GHAL_PORTABLE_H
#define GHAL_PORTABLE_H

#include <gpuhal/portable.h>

/* The code that a device takes, or NULL. */
const gpuhal_portable_code *ghal_portable_code_for(const gpuhal_portable_desc *portable,
                                                   const gpuhal_device_info *info);

/* Fills in all of `desc` but its bindings, scalars and constants. */
gpuhal_status ghal_portable_describe(const gpuhal_portable_desc *portable,
                                     const gpuhal_device_info *info, gpuhal_kernel_desc *desc);

/* What a caller's portable kernel keeps. */
typedef struct ghal_portable_kernel {
    const gpuhal_portable_desc *given; /* NULL for any other kernel */
    gpuhal_portable_desc desc;
    /* It is built again for each type that it decodes, and takes that type's codebook. */
    bool specialises;
    gpuhal_kernel *_Atomic next_variant;
} ghal_portable_kernel;

/* The build of a caller's portable kernel that decodes `type`. It lasts as long as `kernel`. */
gpuhal_status ghal_portable_variant(gpuhal_kernel *kernel, uint32_t type, gpuhal_kernel **variant);

#endif
