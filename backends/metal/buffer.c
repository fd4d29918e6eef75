/* Buffers: shared with the host in unified memory, and private to the GPU elsewhere. */
#include "backends/metal/objects.h"

#include "platform/numbers.h"
#include "platform/pages.h"
#include "platform/ranges.h"

#include <inttypes.h>

/* Metal would allocate past the working set, and fail the command buffers that then need it. */
static gpuhal_status allocate(metal_buffer *buffer, uint64_t size) {
    const metal_device *device = buffer->device;
    uint64_t left = ghal_metal_working_set_left(device->handle, &device->facts);
    if (size <= left)
        buffer->start.buffer =
            ghal_mtl_new_buffer(device->handle, ghal_round_up(size, METAL_BINDING_ALIGNMENT),
                                device->facts.unified_memory);
    if (buffer->start.buffer)
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                     "out of memory: %" PRIu64 " bytes asked, and %" PRIu64 " of %" PRIu64
                     " are free",
                     size, left, device->facts.working_set_size);
}

static gpuhal_status wrap(metal_buffer *buffer, uint8_t *memory, uint64_t size) {
    ghal_page_span pages = ghal_pages_around(memory, size, ghal_page_size());
    buffer->start = (mtl_location){
        ghal_mtl_wrap_memory(buffer->device->handle, pages.start, pages.size), pages.lead};
    if (buffer->start.buffer)
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                     "Metal cannot wrap these %" PRIu64 " bytes of host memory", size);
}

static gpuhal_status borrow(metal_buffer *buffer, const gpuhal_buffer_desc *desc) {
    mtl_buffer *handle = (mtl_buffer *)(uintptr_t)desc->native;
    GHAL_REQUIRE(desc->size <= ghal_mtl_buffer_size(handle),
                 "the borrowed MTLBuffer has %" PRIu64 " bytes, not %" PRIu64,
                 ghal_mtl_buffer_size(handle), desc->size);
    GHAL_REQUIRE(!(desc->flags & GPUHAL_BUFFER_MAPPABLE) || ghal_mtl_buffer_contents(handle),
                 "the borrowed MTLBuffer cannot be mapped: its storage is not shared");
    buffer->start.buffer = ghal_mtl_retain(handle);
    return GPUHAL_OK;
}

static gpuhal_status keep(metal_buffer found, void **buffer) {
    metal_buffer *made = gpuhal_host_allocate(found.device->context, sizeof *made);
    if (!made) {
        ghal_mtl_release(found.start.buffer);
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    }
    uint8_t *contents = ghal_mtl_buffer_contents(found.start.buffer);
    *made = found;
    made->memory = contents ? contents + found.start.offset : NULL;
    *buffer = made;
    return GPUHAL_OK;
}

gpuhal_status ghal_metal_create_buffer(void *device, const gpuhal_buffer_desc *desc, void **buffer,
                                       void **mapped) {
    metal_buffer found = {.device = device};
    GHAL_TRY(desc->host_memory ? wrap(&found, desc->host_memory, desc->size)
             : desc->native    ? borrow(&found, desc)
                               : allocate(&found, desc->size));
    GHAL_TRY(keep(found, buffer));
    if (desc->host_memory || (desc->flags & GPUHAL_BUFFER_MAPPABLE))
        *mapped = ((metal_buffer *)*buffer)->memory;
    return GPUHAL_OK;
}

static void destroy(void *state) {
    metal_buffer *buffer = state;
    ghal_mtl_release(buffer->start.buffer);
    gpuhal_host_free(buffer->device->context, buffer);
}

static uint64_t native(void *state) {
    return (uintptr_t)((metal_buffer *)state)->start.buffer;
}

const gpuhal_buffer_vtable ghal_metal_buffer_vtable = {
    .struct_size = sizeof(gpuhal_buffer_vtable), .destroy = destroy, .native = native};

/* Metal may pack small buffers into one page, so there is a page to spare for aligning it. */
gpuhal_status ghal_metal_create_pinned(void *device, uint64_t size, void **pinned, void **memory) {
    metal_buffer found = {.device = device};
    uint64_t page = ghal_page_size();
    found.start.buffer = ghal_mtl_new_buffer(found.device->handle, size + page, true);
    if (!found.start.buffer)
        return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_HOST_MEMORY,
                         "out of host memory: cannot share %" PRIu64 " bytes with the GPU", size);
    found.start.offset = -(uintptr_t)ghal_mtl_buffer_contents(found.start.buffer) % page;
    GHAL_TRY(keep(found, pinned));
    *memory = ((metal_buffer *)*pinned)->memory;
    return GPUHAL_OK;
}

void ghal_metal_destroy_pinned(void *device, void *pinned) {
    (void)device;
    destroy(pinned);
}
