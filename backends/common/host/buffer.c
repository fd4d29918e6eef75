#include "backends/common/host/host.h"

#include "platform/error.h"
#include "platform/numa.h"
#include "platform/pages.h"

#include <inttypes.h>

enum { BUFFER_ALIGNMENT = 256, SMALLEST_SPREAD_BUFFER = 32 << 20 };

gpuhal_status ghal_host_buffer_init(ghal_host_buffer *buffer, gpuhal_context *context,
                                    const gpuhal_buffer_desc *desc) {
    void *given = desc->host_memory ? desc->host_memory : (void *)(uintptr_t)desc->native;
    *buffer = (ghal_host_buffer){.context = context, .memory = given, .owned = !given};
    if (given)
        return GPUHAL_OK;
    bool huge = desc->size >= 2 * (uint64_t)GHAL_HUGE_PAGE_SIZE;
    if (desc->size <= PTRDIFF_MAX)
        buffer->memory = gpuhal_host_allocate_aligned(
            context, (size_t)desc->size, huge ? GHAL_HUGE_PAGE_SIZE : BUFFER_ALIGNMENT);
    if (!buffer->memory)
        return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                         "out of memory for a buffer of %" PRIu64 " bytes", desc->size);
    if (huge)
        ghal_advise_huge_pages(buffer->memory, (size_t)desc->size);
    if (desc->size >= SMALLEST_SPREAD_BUFFER)
        ghal_spread_memory(buffer->memory,
                           (size_t)desc->size / GHAL_HUGE_PAGE_SIZE * GHAL_HUGE_PAGE_SIZE);
    return GPUHAL_OK;
}

void ghal_host_buffer_deinit(ghal_host_buffer *buffer) {
    if (buffer->owned)
        gpuhal_host_free(buffer->context, buffer->memory);
}

uint64_t ghal_host_buffer_native(void *buffer) {
    return (uintptr_t)((ghal_host_buffer *)buffer)->memory;
}

void *ghal_host_buffer_mapping(const ghal_host_buffer *buffer, const gpuhal_buffer_desc *desc) {
    return desc->host_memory || desc->flags & GPUHAL_BUFFER_MAPPABLE ? buffer->memory : NULL;
}
