#include "backends/common/workgroup.h"

#include "kernels/dialects/signature.h"
#include "platform/error.h"
#include "platform/numbers.h"

#include <inttypes.h>

gpuhal_status ghal_check_shared_size(uint64_t asked, uint64_t declared, uint64_t limit) {
    if (ghal_fits(declared, asked, limit))
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                     "shared_size takes %" PRIu64 " bytes and the kernel declares %" PRIu64
                     " bytes more; the limit is %" PRIu64,
                     asked, declared, limit);
}

gpuhal_status ghal_check_threads(const gpuhal_kernel_desc *desc, uint64_t most) {
    uint32_t threads = desc->local_size[0] * desc->local_size[1] * desc->local_size[2];
    if (threads <= most)
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "local_size has %u threads, and %s takes at most %" PRIu64,
                     threads, desc->entry, most);
}

gpuhal_status ghal_check_required_size(const gpuhal_kernel_desc *desc, const size_t required[3]) {
    for (int axis = 0; axis < 3; axis++)
        GHAL_REQUIRE(!required[axis] || required[axis] == desc->local_size[axis],
                     "local_size[%d] is %u, but %s requires %zu", axis, desc->local_size[axis],
                     desc->entry, required[axis]);
    return GPUHAL_OK;
}

const char *ghal_workgroup_obstacle(const gpuhal_device_info *info) {
    uint64_t most = ghal_min(info->max_workgroup_threads, info->max_workgroup_size[0]);
    return most < PORTABLE_THREADS ? "its workgroups are too small" : NULL;
}
