/* Device memory, wrapped host memory and pinned memory. */
#include "backends/opencl/objects.h"

#include "platform/error.h"
#include "platform/numbers.h"
#include "platform/ranges.h"

#include <inttypes.h>

typedef struct opencl_pinned {
    cl_mem handle;
    void *mapping;
} opencl_pinned;

gpuhal_status ghal_opencl_allocate(const opencl_device *device, cl_mem_flags flags, size_t size,
                                   void *host, cl_mem *memory) {
    cl_int result;
    *memory = device->driver->clCreateBuffer(device->handle, flags, size, host, &result);
    return opencl_check(result, "clCreateBuffer");
}

/* Most drivers allocate at the first use. Writing a byte makes them do so, or fail, now. */
static gpuhal_status allocate_now(opencl_buffer *buffer, uint64_t size) {
    const opencl_device *device = buffer->device;
    gpuhal_status status =
        ghal_opencl_allocate(device, CL_MEM_READ_WRITE, (size_t)size, NULL, &buffer->handle);
    if (status == GPUHAL_OK)
        status = OPENCL_CALL(device->driver, clEnqueueWriteBuffer, device->service, buffer->handle,
                             CL_TRUE, 0, 1, "", 0, NULL, NULL);
    if (status == GPUHAL_OK)
        status = OPENCL_CALL(device->driver, clFinish, device->service);
    if (status != GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY && status != GPUHAL_ERROR_LIMIT)
        return status;
    return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                     "out of memory: %" PRIu64 " bytes asked (%s)", size, gpuhal_last_error());
}

/* Drivers share whole pages, and quietly copy anything less. */
static gpuhal_status wrap(opencl_buffer *buffer, void *memory, uint64_t size, bool read_only) {
    ghal_page_span pages = ghal_pages_around(memory, size, OPENCL_PAGE_SIZE);
    buffer->lead = (size_t)pages.lead;
    return ghal_opencl_allocate(
        buffer->device, CL_MEM_USE_HOST_PTR | (read_only ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE),
        (size_t)pages.size, pages.start, &buffer->handle);
}

static gpuhal_status borrow(opencl_buffer *buffer, cl_mem handle, uint64_t size) {
    const opencl_driver *driver = buffer->device->driver;
    cl_context context;
    size_t whole;
    GHAL_TRY(OPENCL_CALL(driver, clGetMemObjectInfo, handle, CL_MEM_CONTEXT, sizeof context,
                         &context, NULL));
    GHAL_TRY(
        OPENCL_CALL(driver, clGetMemObjectInfo, handle, CL_MEM_SIZE, sizeof whole, &whole, NULL));
    GHAL_REQUIRE(context == buffer->device->handle, "the cl_mem belongs to another cl_context");
    GHAL_REQUIRE(size <= whole, "the cl_mem has %zu bytes, not %" PRIu64, whole, size);
    GHAL_TRY(OPENCL_CALL(driver, clRetainMemObject, handle));
    buffer->handle = handle;
    return GPUHAL_OK;
}

static gpuhal_status provide(opencl_buffer *buffer, const gpuhal_buffer_desc *desc, void **mapped) {
    if (desc->native)
        return borrow(buffer, (cl_mem)(uintptr_t)desc->native, desc->size);
    if (!desc->host_memory && !(desc->flags & GPUHAL_BUFFER_MAPPABLE))
        return allocate_now(buffer, desc->size);
    if (!desc->host_memory) {
        buffer->own_memory = gpuhal_host_allocate_aligned(
            buffer->device->context, (size_t)ghal_round_up(desc->size, OPENCL_PAGE_SIZE),
            OPENCL_PAGE_SIZE);
        if (!buffer->own_memory)
            return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    }
    *mapped = desc->host_memory ? desc->host_memory : buffer->own_memory;
    return wrap(buffer, *mapped, desc->size, desc->flags & GPUHAL_BUFFER_READ_ONLY);
}

static void destroy(void *state) {
    opencl_buffer *buffer = state;
    if (buffer->handle)
        buffer->device->driver->clReleaseMemObject(buffer->handle);
    gpuhal_host_free(buffer->device->context, buffer->own_memory);
    gpuhal_host_free(buffer->device->context, buffer);
}

gpuhal_status ghal_opencl_create_buffer(void *device, const gpuhal_buffer_desc *desc, void **buffer,
                                        void **mapped) {
    opencl_device *owner = device;
    opencl_buffer *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->device = owner;
    gpuhal_status status = provide(made, desc, mapped);
    if (status == GPUHAL_OK)
        *buffer = made;
    else
        destroy(made);
    return status;
}

static uint64_t native(void *state) {
    const opencl_buffer *buffer = state;
    return buffer->lead ? 0 : (uintptr_t)buffer->handle;
}

const gpuhal_buffer_vtable ghal_opencl_buffer_vtable = {
    .struct_size = sizeof(gpuhal_buffer_vtable), .destroy = destroy, .native = native};

/* The host writes a word and the device copies it; twice, since the first use may upload. */
bool ghal_opencl_sees_host_memory(const opencl_device *device) {
    enum { FAR = OPENCL_PAGE_SIZE / sizeof(uint32_t) / 2 };
    const opencl_driver *driver = device->driver;
    _Alignas(OPENCL_PAGE_SIZE) uint32_t page[OPENCL_PAGE_SIZE / sizeof(uint32_t)] = {0};
    cl_mem memory;
    if (ghal_opencl_allocate(device, CL_MEM_USE_HOST_PTR, sizeof page, page, &memory) != GPUHAL_OK)
        return false;
    bool sees = true;
    for (uint32_t round = 1; round <= 2 && sees; round++) {
        page[0] = round;
        sees = driver->clEnqueueCopyBuffer(device->service, memory, memory, 0, FAR * sizeof *page,
                                           sizeof *page, 0, NULL, NULL) == CL_SUCCESS &&
               driver->clFinish(device->service) == CL_SUCCESS && page[FAR] == round;
    }
    driver->clReleaseMemObject(memory);
    return sees;
}

/* A driver pins the host side of such a buffer, and knows its addresses in reads and writes. */
static gpuhal_status pin(const opencl_device *device, size_t size, opencl_pinned *pinned) {
    GHAL_TRY(ghal_opencl_allocate(device, CL_MEM_ALLOC_HOST_PTR, size, NULL, &pinned->handle));
    cl_int result;
    pinned->mapping = device->driver->clEnqueueMapBuffer(device->service, pinned->handle, CL_TRUE,
                                                         CL_MAP_READ | CL_MAP_WRITE, 0, size, 0,
                                                         NULL, NULL, &result);
    return opencl_check(result, "clEnqueueMapBuffer");
}

gpuhal_status ghal_opencl_create_pinned(void *device, uint64_t size, void **pinned, void **memory) {
    opencl_device *owner = device;
    opencl_pinned *made = gpuhal_host_allocate(owner->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_status status = pin(owner, (size_t)size + OPENCL_PAGE_SIZE, made);
    if (status != GPUHAL_OK) {
        ghal_opencl_destroy_pinned(owner, made);
        return status == GPUHAL_ERROR_DEVICE_LOST
                   ? status
                   : GHAL_FAIL(GPUHAL_ERROR_OUT_OF_HOST_MEMORY,
                               "out of host memory: cannot pin %" PRIu64 " bytes (%s)", size,
                               gpuhal_last_error());
    }
    *pinned = made;
    *memory = (void *)(uintptr_t)ghal_round_up((uintptr_t)made->mapping, OPENCL_PAGE_SIZE);
    return GPUHAL_OK;
}

void ghal_opencl_destroy_pinned(void *device, void *pinned) {
    const opencl_device *owner = device;
    const opencl_driver *driver = owner->driver;
    opencl_pinned *made = pinned;
    if (made->mapping) {
        driver->clEnqueueUnmapMemObject(owner->service, made->handle, made->mapping, 0, NULL, NULL);
        driver->clFinish(owner->service);
    }
    if (made->handle)
        driver->clReleaseMemObject(made->handle);
    gpuhal_host_free(owner->context, made);
}
