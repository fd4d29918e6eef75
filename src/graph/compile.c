/* Plans a graph, and records its nodes into a list with the values in their places. */
#include "graph/graph.h"

#include "graph/workspace.h"
#include "platform/float_mode.h"
#include "platform/numbers.h"

static gpuhal_status plan(gpuhal_graph *graph) {
    GHAL_TRY(ghal_device_check(graph->device));
    if (graph->is_planned)
        return GPUHAL_OK;
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_TRY(ghal_graph_prepare_slots(graph));
    if (!(graph->flags & GPUHAL_GRAPH_NO_FUSION))
        ghal_graph_fuse(graph);
    ghal_graph_pack(graph);
    graph->scratch_size = ghal_round_up(graph->scratch_size, GHAL_VALUE_ALIGNMENT);
    graph->is_planned = true;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_graph_measure(gpuhal_graph *graph, uint64_t *size) {
    GHAL_REQUIRE_GIVEN(size);
    *size = 0;
    GHAL_REQUIRE_GIVEN(graph);
    GHAL_TRY(plan(graph));
    *size = graph->blocks_size + graph->scratch_size;
    for (uint32_t i = 0; i < graph->slot_count; i++)
        *size += graph->slots[i].size;
    return GPUHAL_OK;
}

static void locate(const gpuhal_workspace *workspace, gpuhal_buffer **buffer, uint64_t *offset) {
    const ghal_value *value = ghal_value_of(*buffer);
    const uint64_t block_size = ghal_block_size(workspace->device);
    if (value && value->needs_slot) {
        *buffer = workspace->slots.items[value->place];
    } else if (value) {
        *buffer = workspace->blocks.items[value->place / block_size];
        *offset += value->place % block_size;
    }
}

static gpuhal_status lower_op(const ghal_node *node, const gpuhal_workspace *workspace,
                              gpuhal_command_list *list) {
    ghal_any_desc desc = node->desc;
    for (const ghal_operand *o = ghal_op_type_of(node->op)->operands; o->name; o++) {
        gpuhal_view *view = ghal_operand_view(&desc, o);
        if (view)
            locate(workspace, &view->buffer, &view->offset);
    }
    return ghal_op_enqueue(&list->recorder, node->op, &desc);
}

static gpuhal_status lower_command(const ghal_node *node, const gpuhal_workspace *workspace,
                                   gpuhal_command_list *list) {
    gpuhal_command command = node->command->command;
    gpuhal_buffer *buffers[GPUHAL_MAX_BINDINGS];
    gpuhal_range ranges[GPUHAL_MAX_BINDINGS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < node->access_count; i++) {
        buffers[i] = node->accesses[i].buffer;
        if (buffers[i]->flags & GPUHAL_BUFFER_STAGING)
            continue;
        ranges[count] = command.ranges[count];
        locate(workspace, &buffers[i], &ranges[count].offset);
        ranges[count++].buffer = buffers[i]->impl;
    }
    command.ranges = ranges;
    return ghal_list_append(list, &command, node->command->kernel, buffers, node->access_count);
}

static gpuhal_status lower(gpuhal_graph *graph, gpuhal_workspace *workspace,
                           gpuhal_command_list **list) {
    gpuhal_status status = ghal_workspace_fit(workspace, graph);
    if (status != GPUHAL_OK)
        return GHAL_FAIL(status, "the graph's workspace: %s", gpuhal_last_error());
    GHAL_TRY(gpuhal_command_list_create(graph->device, list));
    (*list)->stays_unbaked = graph->flags & GPUHAL_GRAPH_NO_BAKING;
    gpuhal_queue *recorder = &(*list)->recorder;
    recorder->scratch = gpuhal_buffer_retain(workspace->scratch);
    recorder->codebooks = gpuhal_buffer_retain(workspace->codebooks);
    for (size_t at = 0; at < graph->node_count; at++) {
        const ghal_node *node = graph->nodes[at];
        if (node->is_absorbed)
            continue;
        const size_t first = (*list)->count;
        GHAL_TRY((node->command ? lower_command : lower_op)(node, workspace, *list));
        GHAL_TRY(ghal_explain_node(graph, node, *list, first));
    }
    if (!workspace->codebooks)
        workspace->codebooks = gpuhal_buffer_retain(recorder->codebooks);
    return gpuhal_command_list_seal(*list);
}

gpuhal_status gpuhal_graph_compile(gpuhal_graph *graph, gpuhal_workspace *workspace,
                                   gpuhal_command_list **list) {
    GHAL_REQUIRE_GIVEN(list);
    *list = NULL;
    GHAL_REQUIRE_GIVEN(graph);
    GHAL_REQUIRE(!workspace || workspace->device == graph->device,
                 "the workspace is on another device (%s) than %s", workspace->device->info.id,
                 graph->device->info.id);
    GHAL_TRY(plan(graph));
    gpuhal_workspace *own = NULL;
    if (!workspace)
        GHAL_TRY(gpuhal_workspace_create(graph->device, &own));
    graph->text_size = 0;
    gpuhal_status status = lower(graph, workspace ? workspace : own, list);
    gpuhal_workspace_release(own);
    if (status != GPUHAL_OK) {
        gpuhal_command_list_release(*list);
        *list = NULL;
        graph->text_size = 0;
    }
    return status;
}
