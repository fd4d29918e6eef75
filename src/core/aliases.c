#include "core/aliases.h"

#include "core/builtins.h"
#include "core/device.h"
#include "platform/pages.h"
#include "platform/ranges.h"

static const ghal_builtin *traits_of(const gpuhal_buffer *buffer) {
    return ghal_builtin_for(buffer->object.device->info.dialect);
}

static uint64_t native_of(const gpuhal_buffer *buffer) {
    return buffer->borrowed ? buffer->borrowed : gpuhal_buffer_native(buffer);
}

/* Devices with addresses share them with the host, so a staging buffer's can be borrowed too. */
static uint64_t address_of(const gpuhal_buffer *buffer) {
    if (buffer->mapped)
        return (uintptr_t)buffer->mapped;
    return traits_of(buffer)->natives_are_addresses ? native_of(buffer) : 0;
}

static uint64_t offset_in_handle(const gpuhal_buffer *buffer) {
    return buffer->wraps && traits_of(buffer)->wraps_whole_pages
               ? (uintptr_t)buffer->mapped % ghal_page_size()
               : 0;
}

bool ghal_buffers_alias(const gpuhal_buffer *a, const gpuhal_buffer *b, uint64_t origins[2]) {
    origins[0] = origins[1] = 0;
    if (a == b)
        return true;
    if (!a->wraps && !a->borrowed && !b->wraps && !b->borrowed)
        return false;
    if (!address_of(a) || !address_of(b)) {
        origins[0] = offset_in_handle(a);
        origins[1] = offset_in_handle(b);
        return native_of(a) && native_of(a) == native_of(b);
    }
    origins[0] = address_of(a);
    origins[1] = address_of(b);
    return ghal_overlap(origins[0], a->size, origins[1], b->size);
}
