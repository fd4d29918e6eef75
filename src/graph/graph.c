/* Making and releasing a graph and its temporaries. */
#include "graph/graph.h"

#include "platform/descriptor.h"
#include "platform/numbers.h"

#include <inttypes.h>

gpuhal_status gpuhal_graph_create(gpuhal_device *device, const gpuhal_graph_desc *desc,
                                  gpuhal_graph **graph) {
    GHAL_REQUIRE_GIVEN(graph);
    *graph = NULL;
    GHAL_REQUIRE_GIVEN(device);
    gpuhal_graph_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    GHAL_REQUIRE_FLAGS(d.flags, (GPUHAL_GRAPH_NO_FUSION | GPUHAL_GRAPH_NO_BAKING));
    gpuhal_command_list *commands;
    GHAL_TRY(gpuhal_command_list_create(device, &commands));
    gpuhal_graph *made = gpuhal_host_allocate(device->context, sizeof *made);
    if (!made) {
        gpuhal_command_list_release(commands);
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    }
    *made = (gpuhal_graph){.capture = {ghal_record_op, ghal_record_command, ghal_forget_commands},
                           .device = device,
                           .flags = d.flags,
                           .commands = commands};
    commands->recorder.capture = &made->capture;
    *graph = made;
    return GPUHAL_OK;
}

/* No device has seen it, so it need wait for none. One that the caller has retained lives on. */
static void release_temporary(ghal_temporary *temporary) {
    static const gpuhal_queue nobody;
    temporary->buffer.temporary_of = &nobody;
    if (atomic_fetch_sub(&temporary->buffer.object.references, 1) == 1)
        ghal_object_abandon(&temporary->buffer.object, GPUHAL_OK);
}

void gpuhal_graph_release(gpuhal_graph *graph) {
    if (!graph || ghal_is_inherited(graph->device->context))
        return;
    gpuhal_context *context = graph->device->context;
    gpuhal_command_list *commands = graph->commands;
    ghal_list_truncate(commands, 0);
    for (size_t i = 0; i < graph->held_count; i++) {
        gpuhal_buffer_release(graph->held[i].buffer);
        gpuhal_weight_release(graph->held[i].weight);
    }
    for (size_t i = 0; i < graph->node_count; i++)
        gpuhal_host_free(context, graph->nodes[i]);
    for (ghal_temporary *next; graph->temporaries; graph->temporaries = next) {
        next = graph->temporaries->next;
        release_temporary(graph->temporaries);
    }
    for (ghal_value *next; graph->values; graph->values = next) {
        next = graph->values->next;
        gpuhal_host_free(context, graph->values);
    }
    gpuhal_host_free(context, graph->held);
    gpuhal_host_free(context, graph->nodes);
    gpuhal_host_free(context, graph->slots);
    gpuhal_host_free(context, graph->text);
    gpuhal_host_free(context, graph);
    gpuhal_command_list_release(commands); /* last, as it holds the device */
}

gpuhal_queue *gpuhal_graph_recorder(gpuhal_graph *graph) {
    return graph ? &graph->commands->recorder : NULL;
}

uint64_t ghal_block_size(const gpuhal_device *device) {
    uint64_t largest = ghal_min(device->info.max_buffer_size, device->info.max_allocation_size);
    largest = ghal_min(largest, UINT64_C(1) << 40); /* so that no sum of sizes overflows */
    return ghal_max(largest - largest % GHAL_VALUE_ALIGNMENT, GHAL_VALUE_ALIGNMENT);
}

ghal_value *ghal_value_create(gpuhal_graph *graph, uint64_t size) {
    ghal_value *value = gpuhal_host_allocate(graph->device->context, sizeof *value);
    if (!value)
        return NULL;
    value->buffer.object.device = graph->device;
    value->buffer.size = size;
    value->buffer.temporary_of = gpuhal_graph_recorder(graph);
    return value;
}

static gpuhal_status size_of(const gpuhal_device *device, const gpuhal_view *view, uint64_t *size) {
    const gpuhal_type_info *type = gpuhal_type_get_info(view->type);
    GHAL_REQUIRE(type, "a temporary has the unknown type id %u", (unsigned)view->type);
    GHAL_REQUIRE(view->shape[0] % type->block_weights == 0,
                 "a temporary has rows of %" PRIu64 ", which is not whole %s blocks of %u",
                 view->shape[0], type->name, type->block_weights);
    *size = type->block_bytes;
    for (int axis = 0; axis < GPUHAL_MAX_RANK; axis++)
        if (__builtin_mul_overflow(*size, view->shape[axis] / (axis ? 1 : type->block_weights),
                                   size))
            *size = UINT64_MAX;
    if (*size > ghal_block_size(device))
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "a temporary is over %s's limit of %" PRIu64 " bytes",
                         device->info.id, ghal_block_size(device));
    return GPUHAL_OK;
}

static void destroy_temporary(ghal_object *object) {
    (void)object; /* its values are the graph's */
}

gpuhal_status gpuhal_graph_temporary(gpuhal_graph *graph, gpuhal_type type, uint32_t rank,
                                     const uint64_t *shape, gpuhal_view *view) {
    GHAL_REQUIRE_GIVEN(view);
    gpuhal_view packed = gpuhal_view_1d(NULL, 0, type, 1);
    packed.rank = rank;
    for (uint32_t axis = 0; shape && rank <= GPUHAL_MAX_RANK && axis < rank; axis++)
        packed.shape[axis] = shape[axis];
    *view = (gpuhal_view){0}; /* only now, since `shape` may be its own */
    GHAL_REQUIRE_GIVEN(graph);
    GHAL_REQUIRE_GIVEN(shape);
    GHAL_TRY(ghal_device_check(graph->device));
    GHAL_REQUIRE(!graph->is_planned, "the graph's recording has ended");
    GHAL_REQUIRE(rank >= 1 && rank <= GPUHAL_MAX_RANK, "a temporary's rank is %u, not 1 to %d",
                 rank, GPUHAL_MAX_RANK);
    uint64_t size;
    GHAL_TRY(size_of(graph->device, &packed, &size));

    ghal_temporary *made = ghal_object_create(graph->device, sizeof *made, destroy_temporary);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->value = ghal_value_create(graph, size);
    if (!made->value)
        return ghal_object_abandon(&made->buffer.object, GPUHAL_ERROR_OUT_OF_HOST_MEMORY);
    made->buffer.size = size;
    made->buffer.temporary_of = gpuhal_graph_recorder(graph);
    made->value->next = graph->values;
    graph->values = made->value;
    made->next = graph->temporaries;
    graph->temporaries = made;
    packed.buffer = &made->buffer;
    *view = packed;
    return GPUHAL_OK;
}
