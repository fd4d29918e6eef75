#include "backends/common/host/host.h"

#include "platform/numbers.h"

enum { SMALLEST_SCRATCH = 4096 };

gpuhal_status ghal_host_scratch_reserve(gpuhal_context *context, ghal_host_scratch **scratch,
                                        uint32_t shared_size) {
    if (shared_size <= (*scratch ? (*scratch)->stride : 0))
        return GPUHAL_OK;
    size_t stride = SMALLEST_SCRATCH;
    while (stride < shared_size)
        stride *= 2;
    uint64_t size = sizeof **scratch + (uint64_t)stride * gpuhal_context_thread_count(context);
    ghal_host_scratch *larger = gpuhal_host_allocate_aligned(
        context, (size_t)ghal_min(size, SIZE_MAX), alignof(ghal_host_scratch));
    if (!larger)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    larger->smaller = *scratch;
    larger->stride = stride;
    *scratch = larger;
    return GPUHAL_OK;
}

void ghal_host_scratch_free(gpuhal_context *context, ghal_host_scratch *scratch) {
    while (scratch) {
        ghal_host_scratch *smaller = scratch->smaller;
        gpuhal_host_free(context, scratch);
        scratch = smaller;
    }
}
