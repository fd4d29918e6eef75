/* Checking a SPIR-V module against its descriptor and the device. Drivers check nothing, so this
 * catches the mistakes that callers make: the wrong file, a truncated one, an interface that
 * differs from the descriptor, a feature that the device lacks. It does not validate the functions'
 * code. */
#ifndef GHAL_VULKAN_SPIRV_H
#define GHAL_VULKAN_SPIRV_H

#include "backends/vulkan/objects.h"

enum { SPIRV_MAX_CONSTANTS = 256 + 3 }; /* the descriptor's, and the local size */

typedef struct spirv_interface {
    const char *entry; /* within the module */
    uint32_t constant_count;
    VkSpecializationMapEntry constants[SPIRV_MAX_CONSTANTS];
    uint64_t values[SPIRV_MAX_CONSTANTS];
} spirv_interface;

/* `words` is an aligned copy of desc->code. */
gpuhal_status ghal_vulkan_check_spirv(const vulkan_device *device, const gpuhal_kernel_desc *desc,
                                      const uint32_t *words, spirv_interface *found);

#endif
