/* What the rules of Vulkan's tuned kernels share. */
#ifndef GHAL_VULKAN_RULES_H
#define GHAL_VULKAN_RULES_H

#include "ops/rules.h"

#include "backends/vulkan/ops/interface.h"

/* One module at each workgroup size, from the largest. */
enum { VULKAN_SIZES = 5 };
#define VULKAN_SIZED(name, threads) \
    { "vulkan_" #name, NULL, &ghal_spirv_tuned_##name, threads }
#define VULKAN_EVERY_SIZE(name)                                                     \
    {                                                                               \
        VULKAN_SIZED(name, 1024), VULKAN_SIZED(name, 512), VULKAN_SIZED(name, 256), \
            VULKAN_SIZED(name, 128), VULKAN_SIZED(name, 64)                         \
    }

/* The largest of at most `threads` that the device can run as whole subgroups, or NULL. */
const ghal_kernel *ghal_vulkan_fit(const gpuhal_device_info *info,
                                   const ghal_kernel sizes[VULKAN_SIZES], uint32_t threads);

/* The device's compute units, or a guess where it does not say. */
uint32_t ghal_vulkan_units(const gpuhal_device_info *info);

#endif
