#include "graph/merge.h"

#include "core/aliases.h"
#include "graph/views.h"
#include "platform/ranges.h"

static bool overlap(const ghal_access *a, const ghal_access *b) {
    uint64_t origins[2];
    return ghal_buffers_alias(a->buffer, b->buffer, origins) &&
           ghal_overlap(origins[0] + a->offset, a->size, origins[1] + b->offset, b->size);
}

/* A caller's kernel may reach memory by its address, so it conflicts with everything. */
static bool conflicts(gpuhal_graph *graph, const ghal_node *node, const ghal_access *access) {
    graph->steps++;
    if (node->is_absorbed)
        return false;
    for (uint32_t i = 0; i < node->access_count; i++)
        if ((access->writes || node->accesses[i].writes) && overlap(access, &node->accesses[i]))
            return true;
    return node->command && node->command->kernel;
}

bool ghal_may_change(gpuhal_graph *graph, const gpuhal_view *view, uint32_t first, uint32_t end) {
    const ghal_access read = {view->buffer, view->offset, ghal_tensor_of(view).span, .reads = true};
    for (uint32_t at = first; view->buffer && at < end; at++)
        if (conflicts(graph, graph->nodes[at], &read))
            return true;
    return false;
}

uint32_t ghal_other_users(gpuhal_graph *graph, const ghal_node *node, const gpuhal_view *view,
                          ghal_node *users[MOST_USERS]) {
    const ghal_value *value = ghal_value_of(view->buffer);
    const uint64_t span = ghal_tensor_of(view).span;
    const uint64_t end = ghal_min(graph->node_count, (uint64_t)node->position + GHAL_FUSION_WINDOW);
    uint32_t count = 0;
    uint32_t unseen = value ? value->reads + value->writes : 0;
    for (uint64_t at = ghal_window_start(node); unseen && at < end; at++, graph->steps++) {
        ghal_node *other = graph->nodes[at];
        bool touches = false;
        for (uint32_t i = 0; !other->is_absorbed && i < other->access_count; i++) {
            const ghal_access *access = &other->accesses[i];
            if (access->buffer != view->buffer)
                continue;
            unseen -= (uint32_t)access->reads + access->writes;
            touches |=
                other != node && ghal_overlap(access->offset, access->size, view->offset, span);
        }
        if (touches && count == MOST_USERS)
            return 0;
        if (touches)
            users[count++] = other;
    }
    return unseen ? 0 : count;
}

static bool is_member(const ghal_merge *merge, const ghal_node *node) {
    for (int i = 0; i < GHAL_MOST_MERGED; i++)
        if (merge->nodes[i] == node)
            return true;
    return false;
}

static bool can_move(gpuhal_graph *graph, const ghal_merge *merge, const ghal_node *node,
                     uint32_t target) {
    const uint64_t first = ghal_min(node->position, target);
    const uint64_t last = ghal_max(node->position, target);
    if (last - first > GHAL_FUSION_WINDOW)
        return false;
    for (uint64_t at = first + 1; at < last; at++) {
        const ghal_node *passed = graph->nodes[at];
        for (uint32_t i = 0; i < node->access_count && !is_member(merge, passed); i++)
            if (conflicts(graph, passed, &node->accesses[i]))
                return false;
    }
    return true;
}

/* The member at whose position the fused op can run, or NULL. */
static ghal_node *find_place(gpuhal_graph *graph, const ghal_merge *merge, int count) {
    for (int place = 0; place < count; place++) {
        int moved = 0;
        while (moved < count &&
               can_move(graph, merge, merge->nodes[moved], merge->nodes[place]->position))
            moved++;
        if (moved == count)
            return merge->nodes[place];
    }
    return NULL;
}

static void absorb(ghal_node *kept, ghal_node *node) {
    ghal_node_unlink(node);
    node->is_absorbed = true;
    kept->patterns |= node->patterns;
    ghal_node *after = kept->next; /* exchanging two links joins two rings */
    kept->next = node->next;
    node->next = after;
}

bool ghal_merge_nodes(gpuhal_graph *graph, const ghal_merge *merge) {
    ghal_node *const *nodes = merge->nodes;
    int count = 1;
    for (; count < GHAL_MOST_MERGED && nodes[count]; count++)
        for (int i = 0; i < count; i++)
            if (nodes[i] == nodes[count])
                return false;
    ghal_node *place = find_place(graph, merge, count);
    ghal_node *kept = nodes[0];
    const gpuhal_op op = merge->changes_op ? merge->op : kept->op;
    ghal_op_needs needs;
    if (!place || ghal_op_measure(graph->device, op, &merge->desc, &needs) != GPUHAL_OK ||
        needs.largest_binding > graph->device->info.max_binding_size)
        return false;

    const uint32_t position = place->position;
    place->position = kept->position;
    kept->position = position;
    graph->nodes[place->position] = place;
    graph->nodes[kept->position] = kept;
    for (int i = 1; i < count; i++)
        absorb(kept, nodes[i]);
    ghal_node_unlink(kept);
    kept->op = op;
    kept->desc = merge->desc;
    kept->scratch = needs.scratch;
    ghal_node_link(kept);
    return true;
}
