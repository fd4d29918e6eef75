/* Regions of a buffer between two guards. */
#include "conformance/harness.h"

#include <string.h>

guarded guarded_create(fixture *f, uint64_t size, const void *data) {
    uint64_t total = size + 2 * GUARD_SIZE;
    guarded region = {fixture_buffer(f, total, 0), GUARD_SIZE, size};
    uint8_t *image = memset(fixture_allocate(f, total), GUARD_BYTE, total);
    if (data)
        memcpy(image + GUARD_SIZE, data, size);
    buffer_upload(f, region.buffer, 0, image, total);
    return region;
}

void guarded_upload(fixture *f, guarded region, const void *data) {
    buffer_upload(f, region.buffer, region.offset, data, region.size);
}

void *guarded_download(fixture *f, guarded region) {
    uint8_t *image =
        buffer_download(f, region.buffer, region.offset - GUARD_SIZE, region.size + 2 * GUARD_SIZE);
    for (int i = 0; i < GUARD_SIZE; i++) {
        if (image[i] != GUARD_BYTE)
            fail_msg("the guard was written %d bytes before the region", GUARD_SIZE - i);
        if (image[GUARD_SIZE + region.size + i] != GUARD_BYTE)
            fail_msg("the guard was written %d bytes after the region", i);
    }
    return image + GUARD_SIZE;
}

gpuhal_binding guarded_binding(guarded region, gpuhal_access access) {
    return (gpuhal_binding){region.buffer, region.offset, region.size, access};
}
