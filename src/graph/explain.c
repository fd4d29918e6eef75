/* The text that says what a graph became: "3 matmul, 4 elementwise [residual]: a_kernel". */
#include "graph/graph.h"

#include "platform/memory.h"

#include <stdio.h>
#include <string.h>

static gpuhal_status add(gpuhal_graph *graph, const char *before, const char *word) {
    const size_t size = strlen(before) + strlen(word);
    char *text = ghal_grow(ghal_graph_allocator(graph), graph->text, &graph->text_capacity,
                           graph->text_size + size + 1, 1);
    if (!text)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    graph->text = text;
    snprintf(text + graph->text_size, size + 1, "%s%s", before, word);
    graph->text_size += size;
    return GPUHAL_OK;
}

static const char *name_of(const ghal_node *node) {
    if (!node->command)
        return ghal_op_type_of(node->recorded_op)->name;
    if (node->command->kernel)
        return "dispatch";
    return node->command->command.kind == GPUHAL_COMMAND_FILL ? "fill" : "copy";
}

/* Of the calls that were fused together, the first that is numbered `least` or more. */
static const ghal_node *call_from(const ghal_node *ring, uint32_t least) {
    const ghal_node *found = NULL;
    const ghal_node *node = ring;
    do {
        if (node->call >= least && (!found || node->call < found->call))
            found = node;
        node = node->next;
    } while (node != ring);
    return found;
}

gpuhal_status ghal_explain_node(gpuhal_graph *graph, const ghal_node *node,
                                const gpuhal_command_list *list, size_t first) {
    const char *separator = "";
    for (const ghal_node *n = call_from(node, 0); n; n = call_from(node, n->call + 1)) {
        char number[16];
        snprintf(number, sizeof number, "%s%u ", separator, n->call);
        GHAL_TRY(add(graph, number, name_of(n)));
        separator = ", ";
    }
    separator = " [";
    for (uint32_t i = 0; ghal_pattern_name(i); i++)
        if (node->patterns >> i & 1) {
            GHAL_TRY(add(graph, separator, ghal_pattern_name(i)));
            separator = ", ";
        }
    separator = node->patterns ? "]: " : ": ";
    for (size_t i = first; i < list->count; i++) {
        const gpuhal_kernel *kernel = ((const ghal_recorded *)list->commands[i])->kernel;
        if (kernel) {
            GHAL_TRY(add(graph, separator, kernel->name));
            separator = "+";
        }
    }
    return add(graph, "", "\n");
}

const char *gpuhal_graph_explain(const gpuhal_graph *graph) {
    return graph && graph->text_size ? graph->text : "";
}
