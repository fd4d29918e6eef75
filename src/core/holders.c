/* The runs are a treap, ordered by their ends, so a write costs the logarithm of their number. */
#include "core/holders.h"

#include "platform/hash.h"
#include "platform/memory.h"

typedef struct ghal_run_node {
    ghal_run run;
    uint64_t priority; /* no lower than its children's */
    struct ghal_run_node *earlier;
    struct ghal_run_node *later;
} node;

ghal_run ghal_holders_at(const ghal_holders *map, uint64_t offset) {
    ghal_run found = {UINT64_MAX, GHAL_ALL_HOLDERS};
    for (const node *at = map->root; at; at = offset < at->run.end ? at->earlier : at->later)
        if (offset < at->run.end)
            found = at->run;
    return found;
}

/* Takes the runs that end before `limit` out of the tree, and returns them. */
static node *split_off(node **tree, uint64_t limit) {
    node *taken = NULL;
    node **last = &taken;
    while (*tree) {
        node *at = *tree;
        if (at->run.end < limit) {
            *tree = at->later;
            at->later = NULL;
            *last = at;
            last = &at->later;
        } else {
            tree = &at->earlier;
        }
    }
    return taken;
}

static node *join(node *earlier, node *later) {
    if (!earlier || !later)
        return earlier ? earlier : later;
    if (earlier->priority > later->priority) {
        earlier->later = join(earlier->later, later);
        return earlier;
    }
    later->earlier = join(earlier, later->earlier);
    return later;
}

static void free_tree(const gpuhal_host_allocator *allocator, node *tree) {
    if (!tree)
        return;
    free_tree(allocator, tree->earlier);
    free_tree(allocator, tree->later);
    ghal_free(allocator, tree);
}

/* Makes none where the `next` run's holders are the same. */
static gpuhal_status end_run(const gpuhal_host_allocator *allocator, ghal_run run, uint32_t next,
                             node **made) {
    if (!run.end || run.holders == next)
        return GPUHAL_OK;
    *made = ghal_allocate_zeroed(allocator, 1, sizeof **made);
    if (!*made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    /* One round leaves evenly spaced ends in patterns, which make the tree deep. */
    uint64_t hash = ghal_hash(&run.end, sizeof run.end);
    **made = (node){run, ghal_hash(&hash, sizeof hash)};
    return GPUHAL_OK;
}

gpuhal_status ghal_holders_set(ghal_holders *map, const gpuhal_host_allocator *allocator,
                               uint64_t start, uint64_t end, uint32_t holders) {
    ghal_run first = ghal_holders_at(map, start);
    if (first.holders == holders && first.end >= end)
        return GPUHAL_OK;
    node *before = NULL;
    node *own = NULL;
    gpuhal_status status = end_run(
        allocator, (ghal_run){start, ghal_holders_at(map, start - 1).holders}, holders, &before);
    if (status == GPUHAL_OK)
        status =
            end_run(allocator, (ghal_run){end, holders}, ghal_holders_at(map, end).holders, &own);
    if (status != GPUHAL_OK) {
        ghal_free(allocator, before);
        return status;
    }
    node *earlier = split_off(&map->root, start);
    free_tree(allocator, split_off(&map->root, end + 1));
    map->root = join(join(earlier, join(before, own)), map->root);
    return GPUHAL_OK;
}

void ghal_holders_deinit(ghal_holders *map, const gpuhal_host_allocator *allocator) {
    free_tree(allocator, map->root);
}
