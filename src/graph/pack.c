/* Gives each value a place from its first use to its last. Places run on through a workspace's
 * blocks, and none crosses from one block to the next. */
#include "graph/graph.h"

#include "platform/memory.h"
#include "platform/numbers.h"

/* Past this many the smallest is forgotten, which keeps packing linear. */
enum { MOST_HOLES = 64 };

#define NO_SLOT UINT32_MAX

typedef struct hole {
    uint64_t start, end;
} hole;

typedef struct packer {
    gpuhal_graph *graph;
    uint64_t block_size;
    uint64_t top; /* all is free from here on */
    uint32_t free_slot;
    uint32_t hole_count;
    hole holes[MOST_HOLES + 1]; /* below the top; none touches it, or another */
} packer;

static uint64_t length_of(hole h) {
    return h.end - h.start;
}

static hole remove_hole(packer *p, uint32_t index) {
    const hole removed = p->holes[index];
    p->holes[index] = p->holes[--p->hole_count];
    return removed;
}

static void give_back(packer *p, hole freed) {
    if (!length_of(freed))
        return;
    for (uint32_t i = p->hole_count; i-- > 0; p->graph->steps++)
        if (p->holes[i].end == freed.start)
            freed.start = remove_hole(p, i).start;
        else if (p->holes[i].start == freed.end)
            freed.end = remove_hole(p, i).end;
    if (freed.end == p->top)
        p->top = freed.start;
    else
        p->holes[p->hole_count++] = freed;
    if (p->hole_count <= MOST_HOLES)
        return;
    uint32_t smallest = 0;
    for (uint32_t i = 1; i < p->hole_count; i++, p->graph->steps++)
        if (length_of(p->holes[i]) < length_of(p->holes[smallest]))
            smallest = i;
    remove_hole(p, smallest);
}

static uint64_t first_fit(const packer *p, uint64_t start, uint64_t size) {
    return start % p->block_size + size > p->block_size ? ghal_round_up(start, p->block_size)
                                                        : start;
}

/* From the smallest hole that has room, or else the top. */
static uint64_t take(packer *p, uint64_t size) {
    uint32_t best = p->hole_count;
    for (uint32_t i = 0; i < p->hole_count; i++, p->graph->steps++)
        if (first_fit(p, p->holes[i].start, size) + size <= p->holes[i].end &&
            (best == p->hole_count || length_of(p->holes[i]) < length_of(p->holes[best])))
            best = i;
    const hole from = best < p->hole_count ? remove_hole(p, best)
                                           : (hole){p->top, first_fit(p, p->top, size) + size};
    const uint64_t start = first_fit(p, from.start, size);
    p->top = ghal_max(p->top, from.end);
    give_back(p, (hole){from.start, start});
    give_back(p, (hole){start + size, from.end});
    return start;
}

static uint64_t size_of(const ghal_value *value) {
    return ghal_round_up(ghal_max(value->buffer.size, 1), GHAL_VALUE_ALIGNMENT);
}

/* Some devices cannot bind one buffer both read-only and writable. The ops get round that, but a
 * caller's kernel cannot, so each value that it binds has a buffer to itself. */
gpuhal_status ghal_graph_prepare_slots(gpuhal_graph *graph) {
    if (graph->device->info.features & GPUHAL_FEATURE_MIXED_ACCESS)
        return GPUHAL_OK;
    size_t most = 0;
    for (size_t at = 0; at < graph->node_count; at++, graph->steps++) {
        const ghal_node *node = graph->nodes[at];
        for (uint32_t i = 0; node->command && node->command->kernel && i < node->access_count; i++)
            if (ghal_value_of(node->accesses[i].buffer)) {
                ghal_value_of(node->accesses[i].buffer)->needs_slot = true;
                most++;
            }
    }
    graph->slots = ghal_allocate_zeroed(ghal_graph_allocator(graph), most, sizeof *graph->slots);
    return graph->slots ? GPUHAL_OK : GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
}

static uint32_t take_slot(packer *p, uint64_t size) {
    const uint32_t index = p->free_slot == NO_SLOT ? p->graph->slot_count++ : p->free_slot;
    ghal_value_slot *slot = &p->graph->slots[index];
    if (index == p->free_slot)
        p->free_slot = slot->next_free;
    slot->size = ghal_max(slot->size, size);
    return index;
}

static void vacate(packer *p, const ghal_value *value) {
    if (value->needs_slot) {
        p->graph->slots[value->place].next_free = p->free_slot;
        p->free_slot = (uint32_t)value->place;
    } else {
        give_back(p, (hole){value->place, value->place + size_of(value)});
    }
}

/* A node's outputs are placed before its inputs are freed. */
static void pack_node(packer *p, const ghal_node *node) {
    for (uint32_t i = 0; i < node->access_count; i++) {
        ghal_value *value = ghal_value_of(node->accesses[i].buffer);
        if (value && !value->is_placed) {
            value->place =
                value->needs_slot ? take_slot(p, size_of(value)) : take(p, size_of(value));
            value->is_placed = true;
        }
    }
    p->graph->blocks_size = ghal_max(p->graph->blocks_size, p->top);
    p->graph->scratch_size = ghal_max(p->graph->scratch_size, node->scratch);
    for (uint32_t i = 0; i < node->access_count; i++) {
        ghal_value *value = ghal_value_of(node->accesses[i].buffer);
        if (value && --value->unpacked_uses == 0)
            vacate(p, value);
    }
}

void ghal_graph_pack(gpuhal_graph *graph) {
    for (size_t at = 0; at < graph->node_count; at++, graph->steps++) {
        const ghal_node *node = graph->nodes[at];
        for (uint32_t i = 0; !node->is_absorbed && i < node->access_count; i++)
            if (ghal_value_of(node->accesses[i].buffer))
                ghal_value_of(node->accesses[i].buffer)->unpacked_uses++;
    }
    packer p = {.graph = graph, .block_size = ghal_block_size(graph->device), .free_slot = NO_SLOT};
    for (size_t at = 0; at < graph->node_count; at++, graph->steps++)
        if (!graph->nodes[at]->is_absorbed)
            pack_node(&p, graph->nodes[at]);
}
