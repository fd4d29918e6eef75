/* Fixing VARIANT in a portable kernel's SPIR-V. */
#ifndef GHAL_WEBGPU_SPECIALISE_H
#define GHAL_WEBGPU_SPECIALISE_H

#include <gpuhal/backend.h>

/* Gives a module with no specialisation constant, and without the functions that this variant never
 * calls. wgpu cannot read a comparison of such a constant, and would have the driver compile every
 * decoder for each kernel. The caller frees *words. */
gpuhal_status ghal_webgpu_specialise(gpuhal_context *context, const gpuhal_kernel_desc *desc,
                                     uint32_t **words, uint32_t *count);

#endif
