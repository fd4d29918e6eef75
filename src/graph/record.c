/* Checks each call and adds its node. All that can fail comes before the graph is changed. */
#include "graph/graph.h"

#include "graph/views.h"
#include "platform/descriptor.h"
#include "platform/memory.h"

#include <inttypes.h>

#define UNWRITTEN "reads a temporary where nothing has written it"

/* Of a buffer that the caller names. */
static ghal_temporary *temporary_of(gpuhal_buffer *buffer) {
    return buffer->temporary_of ? (ghal_temporary *)buffer : NULL;
}

static gpuhal_buffer *current(gpuhal_buffer *buffer) {
    return temporary_of(buffer) ? &temporary_of(buffer)->value->buffer : buffer;
}

static void count_accesses(ghal_node *node, int change) {
    for (uint32_t i = 0; i < node->access_count; i++) {
        const ghal_access *access = &node->accesses[i];
        ghal_value *value = ghal_value_of(access->buffer);
        if (!value)
            continue;
        value->reads += (uint32_t)(change * access->reads);
        value->writes += (uint32_t)(change * access->writes);
        if (access->writes && change > 0)
            value->writer = node;
    }
}

void ghal_node_link(ghal_node *node) {
    node->access_count = 0;
    for (const ghal_operand *o = ghal_op_type_of(node->op)->operands; o->name; o++) {
        const gpuhal_view *view = ghal_operand_view(&node->desc, o);
        const gpuhal_weight *weight = ghal_operand_weight(&node->desc, o);
        const gpuhal_weight_info *info = weight ? gpuhal_weight_get_info(weight) : NULL;
        /* Only one in the caller's buffer can be written, and its segments are end to end. */
        if (info && info->segment_count)
            node->accesses[node->access_count++] =
                (ghal_access){info->segments->buffer, info->segments->offset, info->size, true};
        if (view)
            node->accesses[node->access_count++] =
                (ghal_access){view->buffer, view->offset, ghal_tensor_of(view).span,
                              o->use != GHAL_USE_WRITE, o->use != GHAL_USE_READ};
    }
    count_accesses(node, 1);
}

void ghal_node_unlink(ghal_node *node) {
    count_accesses(node, -1);
}

/* Also makes room for it, and for what it will hold. */
static ghal_node *create_node(gpuhal_graph *graph, size_t operand_count) {
    const gpuhal_host_allocator *allocator = ghal_graph_allocator(graph);
    ghal_node **nodes = ghal_grow(allocator, graph->nodes, &graph->node_capacity,
                                  graph->node_count + 1, sizeof(ghal_node *));
    if (!nodes)
        return NULL;
    graph->nodes = nodes;
    ghal_held *held = ghal_grow(allocator, graph->held, &graph->held_capacity,
                                graph->held_count + operand_count, sizeof *held);
    if (!held)
        return NULL;
    graph->held = held;
    return ghal_allocate_zeroed(allocator, 1,
                                sizeof(ghal_node) + operand_count * sizeof(ghal_access));
}

static void append(gpuhal_graph *graph, ghal_node *node) {
    node->call = node->position = (uint32_t)graph->node_count;
    node->next = node;
    graph->nodes[graph->node_count++] = node;
}

/* A view with gaps is judged by its first row and its last. */
static bool is_written(const ghal_coverage *written, const ghal_tensor *t) {
    uint64_t run = ghal_is_packed(t) || !t->span ? t->span : t->row_size;
    return ghal_covers_all(written, t->offset, run) &&
           ghal_covers_all(written, t->offset + t->span - run, run);
}

static gpuhal_status check_op(gpuhal_graph *graph, const ghal_op_type *type, ghal_any_desc *desc,
                              const ghal_op_needs *needs) {
    GHAL_REQUIRE(!graph->is_planned, "the graph's recording has ended");
    GHAL_TRY(ghal_op_check_temporaries(gpuhal_graph_recorder(graph), type, desc));
    ghal_tensor largest = {.name = "its scratch", .span = needs->scratch};
    for (const ghal_operand *o = type->operands; o->name; o++) {
        const gpuhal_view *view = ghal_operand_view(desc, o);
        if (!view)
            continue;
        ghal_tensor tensor = ghal_tensor_of(view);
        tensor.name = o->name;
        GHAL_REQUIRE(o->use == GHAL_USE_WRITE || !temporary_of(view->buffer) ||
                         is_written(&temporary_of(view->buffer)->written, &tensor),
                     "%s " UNWRITTEN, o->name);
        if (tensor.span > largest.span)
            largest = tensor;
    }
    const gpuhal_device_info *info = &graph->device->info;
    if (needs->largest_binding > info->max_binding_size)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                         "%s needs a binding of %" PRIu64 " bytes, over %s's limit of %" PRIu64,
                         largest.name, needs->largest_binding, info->id, info->max_binding_size);
    return GPUHAL_OK;
}

/* Whether the operand writes every byte of a temporary that has been written before. */
static bool starts_value(const ghal_operand *operand, const gpuhal_view *view) {
    if (!view || operand->use != GHAL_USE_WRITE || !temporary_of(view->buffer) ||
        !temporary_of(view->buffer)->value->writes)
        return false;
    const ghal_tensor tensor = ghal_tensor_of(view);
    return tensor.span && tensor.span == view->buffer->size && ghal_is_packed(&tensor);
}

/* Lists the values that the op starts in `*fresh`, in its operands' order. */
static bool create_values(gpuhal_graph *graph, const ghal_op_type *type, ghal_any_desc *desc,
                          ghal_value **fresh) {
    for (const ghal_operand *o = type->operands; o->name; o++) {
        const gpuhal_view *view = ghal_operand_view(desc, o);
        if (!starts_value(o, view))
            continue;
        *fresh = ghal_value_create(graph, view->buffer->size);
        if (!*fresh)
            return false;
        fresh = &(*fresh)->next;
    }
    return true;
}

/* Holds the operands that are the caller's, and points the rest at their values. */
static void adopt_operands(gpuhal_graph *graph, ghal_node *node, ghal_value *fresh) {
    const ghal_operand *operands = ghal_op_type_of(node->op)->operands;
    for (const ghal_operand *o = operands; o->name; o++) {
        gpuhal_view *view = ghal_operand_view(&node->desc, o);
        gpuhal_weight *weight = ghal_operand_weight(&node->desc, o);
        if (weight) {
            graph->held[graph->held_count++].weight = gpuhal_weight_retain(weight);
        } else if (view && !temporary_of(view->buffer)) {
            graph->held[graph->held_count++].buffer = gpuhal_buffer_retain(view->buffer);
        } else if (view && o->use != GHAL_USE_WRITE) {
            view->buffer = current(view->buffer);
        }
    }
    /* After the inputs, which are the old values. */
    for (const ghal_operand *o = operands; o->name; o++) {
        gpuhal_view *view = ghal_operand_view(&node->desc, o);
        if (!view || o->use != GHAL_USE_WRITE || !temporary_of(view->buffer))
            continue;
        ghal_temporary *temporary = temporary_of(view->buffer);
        if (fresh && starts_value(o, view)) {
            temporary->value = fresh;
            fresh = fresh->next;
            temporary->value->next = graph->values;
            graph->values = temporary->value;
        }
        ghal_coverage_add(&temporary->written, view->offset, ghal_tensor_of(view).span);
        view->buffer = current(view->buffer);
    }
}

static gpuhal_status add_op(gpuhal_graph *graph, gpuhal_op op, const void *given,
                            const ghal_op_needs *needs) {
    const ghal_op_type *type = ghal_op_type_of(op);
    ghal_any_desc desc = {0};
    GHAL_TRY(ghal_read_descriptor(&desc, type->desc_size, given, "the descriptor"));
    *(size_t *)&desc = type->desc_size;
    GHAL_TRY(check_op(graph, type, &desc, needs));
    if (!needs->largest_binding)
        return GPUHAL_OK;

    ghal_value *fresh = NULL;
    ghal_node *node =
        create_values(graph, type, &desc, &fresh) ? create_node(graph, GHAL_MOST_OPERANDS) : NULL;
    if (!node) {
        for (ghal_value *next; fresh; fresh = next) {
            next = fresh->next;
            gpuhal_host_free(graph->device->context, fresh);
        }
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    }
    node->op = node->recorded_op = op;
    node->desc = desc;
    node->scratch = needs->scratch;
    adopt_operands(graph, node, fresh);
    ghal_node_link(node);
    append(graph, node);
    return GPUHAL_OK;
}

gpuhal_status ghal_record_op(ghal_capture *capture, gpuhal_op op, const void *desc) {
    gpuhal_graph *graph = (gpuhal_graph *)capture;
    ghal_op_needs needs;
    GHAL_TRY(ghal_op_measure(graph->device, op, desc, &needs));
    gpuhal_status status = add_op(graph, op, desc, &needs);
    return status == GPUHAL_OK
               ? status
               : GHAL_FAIL(status, "%s: %s", ghal_op_type_of(op)->name, gpuhal_last_error());
}

/* Of a command's buffer. A copy has its target first, and a staging buffer has no range. */
static ghal_access access_of(const gpuhal_command *command, gpuhal_buffer *const *buffers,
                             uint32_t buffer_count, uint32_t index) {
    gpuhal_buffer *buffer = buffers[index];
    const gpuhal_range *range = &command->ranges[buffer_count > command->range_count ? 0 : index];
    if (buffer->flags & GPUHAL_BUFFER_STAGING)
        return (ghal_access){buffer, (uint64_t)((char *)command->host - (char *)buffer->mapped),
                             range->size, index == 1, index == 0};
    return (ghal_access){buffer, range->offset, range->size, range->access != GPUHAL_ACCESS_WRITE,
                         range->access != GPUHAL_ACCESS_READ};
}

/* A kernel may read only a part of a binding, and nothing of one that it may also write. */
static gpuhal_status check_written(const ghal_access *access, const gpuhal_kernel *kernel,
                                   uint32_t index) {
    const ghal_temporary *temporary = temporary_of(access->buffer);
    if (!temporary || access->writes)
        return GPUHAL_OK;
    if (kernel)
        GHAL_REQUIRE(ghal_covers_any(&temporary->written, access->offset, access->size),
                     "binding %u of %s: it " UNWRITTEN, index, kernel->name);
    else
        GHAL_REQUIRE(ghal_covers_all(&temporary->written, access->offset, access->size),
                     "the copy's source " UNWRITTEN);
    return GPUHAL_OK;
}

gpuhal_status ghal_record_command(ghal_capture *capture, const gpuhal_command *command,
                                  gpuhal_kernel *kernel, gpuhal_buffer *const *buffers,
                                  uint32_t buffer_count) {
    gpuhal_graph *graph = (gpuhal_graph *)capture;
    GHAL_REQUIRE(!graph->is_planned, "the graph's recording has ended");
    ghal_access accesses[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < buffer_count; i++) {
        accesses[i] = access_of(command, buffers, buffer_count, i);
        GHAL_TRY(check_written(&accesses[i], kernel, i));
    }
    ghal_node *node = create_node(graph, buffer_count);
    if (!node)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    gpuhal_command_list *kept = graph->commands;
    gpuhal_status status = ghal_list_append(kept, command, kernel, buffers, buffer_count);
    if (status != GPUHAL_OK) {
        gpuhal_host_free(graph->device->context, node);
        return status;
    }
    node->command = (const ghal_recorded *)kept->commands[kept->count - 1];
    for (uint32_t i = 0; i < buffer_count; i++) {
        ghal_access access = accesses[i];
        if (access.writes && temporary_of(access.buffer))
            ghal_coverage_add(&temporary_of(access.buffer)->written, access.offset, access.size);
        access.buffer = current(access.buffer);
        node->accesses[node->access_count++] = access;
    }
    count_accesses(node, 1);
    append(graph, node);
    return GPUHAL_OK;
}

void ghal_forget_commands(ghal_capture *capture, size_t count) {
    gpuhal_graph *graph = (gpuhal_graph *)capture;
    if (graph->commands->count == count)
        return;
    for (size_t left = graph->commands->count; left > count; left--) {
        ghal_node *node = graph->nodes[--graph->node_count];
        ghal_node_unlink(node);
        gpuhal_host_free(graph->device->context, node);
    }
    ghal_list_truncate(graph->commands, count);
    /* Counting afresh gives each value that is still written its last writer back. */
    for (size_t i = 0; i < graph->node_count; i++) {
        count_accesses(graph->nodes[i], -1);
        count_accesses(graph->nodes[i], 1);
    }
}
