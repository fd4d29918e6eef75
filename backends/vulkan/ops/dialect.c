#include "backends/common/ops/spirv.h"
#include "backends/vulkan/ops/rules.h"

const ghal_dialect ghal_vulkan_dialect = {GHAL_PORTABLE_SPIRV, .matmul = ghal_vulkan_matmul,
                                          .attention = ghal_vulkan_attention};
