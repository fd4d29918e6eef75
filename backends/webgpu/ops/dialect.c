#include "backends/common/ops/spirv.h"

#include "backends/webgpu/builtin.h"
#include "backends/webgpu/ops/table.h"

const ghal_dialect ghal_webgpu_dialect = {GHAL_PORTABLE_SPIRV,
                                          .kernel_flags = WEBGPU_KERNEL_BUILT_IN, .rules = rules};
