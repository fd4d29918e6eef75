#include "cache.h"

#include "device.h"
#include "lowering.h"
#include "repacking.h"

#include <stdlib.h>
#include <string.h>

/* About a dozen whole graphs of 32 layers. A small one counts as more, for its list. A few stay
 * whatever their size, since a server goes between them. Unbaked ones are counted apart, so that a
 * long prompt's pieces do not push out the graphs for decoding. */
enum { MOST_ENTRIES = 16384, ENTRIES_PER_LIST = 32, FEWEST_PROGRAMS = 8 };
enum { FEWEST_UNBAKED_TOKENS = 256 };

static void release(program **link) {
    program *gone = *link;
    *link = gone->next;
    gpuhal_command_list_release(gone->list);
    free(gone->entries);
    free(gone);
}

static void release_all(graph_cache *self) {
    while (self->programs)
        release(&self->programs);
}

void cache_clear(graph_cache *self) {
    release_all(self);
    gpuhal_workspace_release(self->workspace);
    self->workspace = NULL;
}

static void trim(graph_cache *self) {
    size_t counts[2] = {0}, totals[2] = {0};
    for (program **link = &self->programs; *link;) {
        const bool kind = (*link)->is_baked;
        totals[kind] += (*link)->entry_count + ENTRIES_PER_LIST;
        if (++counts[kind] > FEWEST_PROGRAMS && totals[kind] > MOST_ENTRIES)
            release(link);
        else
            link = &(*link)->next;
    }
}

/* When the workspace grows, the older lists would keep its old memory too. */
static gpuhal_status seal(graph_cache *self, gpuhal_device *on, gpuhal_graph *graph,
                          gpuhal_command_list **list) {
    if (!self->workspace)
        TRY(gpuhal_workspace_create(on, &self->workspace));
    const uint64_t before = gpuhal_workspace_size(self->workspace);
    gpuhal_status status = gpuhal_graph_compile(graph, self->workspace, list);
    if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY && self->programs) {
        cache_clear(self);
        return seal(self, on, graph, list);
    }
    if (gpuhal_workspace_size(self->workspace) != before)
        release_all(self);
    return status;
}

/* Each piece of a long prompt is a new graph, whose kernels outlast their launches on CUDA. */
static uint64_t flags_for(const device *owner, const struct ggml_cgraph *graph) {
    for (int i = 0; owner->info->dialect == GPUHAL_DIALECT_CUDA && i < graph->n_nodes; i++)
        if (graph->nodes[i]->op == GGML_OP_MUL_MAT)
            return graph->nodes[i]->ne[1] >= FEWEST_UNBAKED_TOKENS ? GPUHAL_GRAPH_NO_BAKING : 0;
    return 0;
}

/* Takes the outline's entries, and puts the program first. */
static gpuhal_status compile(device *owner, const struct ggml_cgraph *graph, outline *tensors) {
    graph_cache *self = &owner->cache;
    gpuhal_queue *queue = owner->queue;
    TRY(repack_for(owner, tensors));
    program *made = calloc(1, sizeof *made);
    if (!made)
        return OUT_OF_HOST_MEMORY;
    const uint64_t flags = flags_for(owner, graph);
    made->is_baked = !(flags & GPUHAL_GRAPH_NO_BAKING);
    gpuhal_graph *lowered;
    gpuhal_status status = gpuhal_graph_create(
        gpuhal_queue_device(queue), GPUHAL_DESC(gpuhal_graph_desc, .flags = flags), &lowered);
    if (status == GPUHAL_OK)
        status = lower_graph(graph, tensors, queue, lowered);
    if (status == GPUHAL_OK)
        status = seal(self, gpuhal_queue_device(queue), lowered, &made->list);
    if (status == GPUHAL_OK && getenv("GPUHAL_EXPLAIN"))
        HOST_LOG(INFO, "compiled %d nodes:\n%s", graph->n_nodes, gpuhal_graph_explain(lowered));
    gpuhal_graph_release(lowered);
    if (status != GPUHAL_OK) {
        free(made);
        return status;
    }
    for (uint32_t i = 0; i < tensors->count; i++)
        made->has_results |= tensors->entries[i].is_result != 0;
    made->entry_count = tensors->count;
    made->entries = tensors->entries;
    tensors->entries = NULL;
    made->next = self->programs;
    self->programs = made;
    trim(self);
    return GPUHAL_OK;
}

/* Puts the program first, if there is one with that id, or else with those entries. */
static bool promote(graph_cache *self, uint64_t id, const outline *tensors) {
    for (program **link = &self->programs; *link; link = &(*link)->next) {
        program *at = *link;
        if (tensors ? at->entry_count == tensors->count &&
                          !memcmp(at->entries, tensors->entries, tensors->count * sizeof(entry))
                    : at->graph_id == id) {
            *link = at->next;
            at->next = self->programs;
            self->programs = at;
            return true;
        }
    }
    return false;
}

gpuhal_status cache_find(device *owner, const struct ggml_cgraph *graph, const program **found) {
    graph_cache *self = &owner->cache;
    if (!id_of(graph) || !promote(self, id_of(graph), NULL)) {
        outline tensors;
        gpuhal_status status = outline_create(graph, &owner->buffer_type, &tensors);
        if (status == GPUHAL_OK && !promote(self, 0, &tensors))
            status = compile(owner, graph, &tensors);
        outline_free(&tensors);
        TRY(status);
        self->programs->graph_id = id_of(graph);
    }
    *found = self->programs;
    return GPUHAL_OK;
}
