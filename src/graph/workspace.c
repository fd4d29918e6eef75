#include "graph/workspace.h"

#include "graph/graph.h"
#include "platform/memory.h"
#include "platform/numbers.h"

gpuhal_status gpuhal_workspace_create(gpuhal_device *device, gpuhal_workspace **workspace) {
    GHAL_REQUIRE_GIVEN(workspace);
    *workspace = NULL;
    GHAL_REQUIRE_GIVEN(device);
    GHAL_TRY(ghal_device_check(device));
    *workspace = gpuhal_host_allocate(device->context, sizeof **workspace);
    if (!*workspace)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    (*workspace)->device = gpuhal_device_retain(device);
    return GPUHAL_OK;
}

static void release_all(gpuhal_context *context, const ghal_buffers *buffers) {
    for (size_t i = 0; i < buffers->capacity; i++)
        gpuhal_buffer_release(buffers->items[i]);
    gpuhal_host_free(context, buffers->items);
}

void gpuhal_workspace_release(gpuhal_workspace *workspace) {
    if (!workspace || ghal_is_inherited(workspace->device->context))
        return;
    gpuhal_device *device = workspace->device;
    release_all(device->context, &workspace->blocks);
    release_all(device->context, &workspace->slots);
    gpuhal_buffer_release(workspace->scratch);
    gpuhal_buffer_release(workspace->codebooks);
    gpuhal_host_free(device->context, workspace);
    gpuhal_device_release(device);
}

static uint64_t size_of_all(const ghal_buffers *buffers) {
    uint64_t size = 0;
    for (size_t i = 0; i < buffers->capacity; i++)
        size += gpuhal_buffer_size(buffers->items[i]);
    return size;
}

uint64_t gpuhal_workspace_size(const gpuhal_workspace *workspace) {
    return workspace ? size_of_all(&workspace->blocks) + size_of_all(&workspace->slots) +
                           gpuhal_buffer_size(workspace->scratch)
                     : 0;
}

/* The old one goes first, which makes room unless a list still holds it. */
static gpuhal_status fit(gpuhal_device *device, gpuhal_buffer **buffer, uint64_t size) {
    if (size <= gpuhal_buffer_size(*buffer))
        return GPUHAL_OK;
    gpuhal_buffer_release(*buffer);
    return gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), buffer);
}

static gpuhal_status lengthen(const gpuhal_graph *graph, ghal_buffers *buffers, size_t count) {
    gpuhal_buffer **items = ghal_grow(ghal_graph_allocator(graph), buffers->items,
                                      &buffers->capacity, count, sizeof(gpuhal_buffer *));
    if (!items)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    buffers->items = items;
    return GPUHAL_OK;
}

gpuhal_status ghal_workspace_fit(gpuhal_workspace *workspace, const gpuhal_graph *graph) {
    gpuhal_device *device = workspace->device;
    const uint64_t block_size = ghal_block_size(device);
    const size_t block_count = (size_t)ghal_divide_up(graph->blocks_size, block_size);
    GHAL_TRY(lengthen(graph, &workspace->blocks, block_count));
    GHAL_TRY(lengthen(graph, &workspace->slots, graph->slot_count));
    for (size_t i = 0; i < block_count; i++)
        GHAL_TRY(fit(device, &workspace->blocks.items[i],
                     ghal_min(block_size, graph->blocks_size - i * block_size)));
    for (uint32_t i = 0; i < graph->slot_count; i++)
        GHAL_TRY(fit(device, &workspace->slots.items[i], graph->slots[i].size));
    return fit(device, &workspace->scratch, graph->scratch_size);
}
