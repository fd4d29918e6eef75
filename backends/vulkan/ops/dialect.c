#include "backends/common/ops/spirv.h"
#include "backends/vulkan/ops/table.h"

const ghal_dialect ghal_vulkan_dialect = {GHAL_PORTABLE_SPIRV, .rules = rules};
