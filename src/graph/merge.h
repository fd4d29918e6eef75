/* Replacing a few ops by one, where that changes nothing that a caller can see. */
#ifndef GHAL_MERGE_H
#define GHAL_MERGE_H

#include "graph/graph.h"

enum { GHAL_MOST_MERGED = 10, MOST_USERS = 4 };

/* What a pattern proposes. The first node is the one that stays, with `desc` as its descriptor. */
typedef struct ghal_merge {
    ghal_node *nodes[GHAL_MOST_MERGED]; /* the rest are NULL */
    ghal_any_desc desc;
    bool changes_op; /* to this: */
    gpuhal_op op;
} ghal_merge;

/* Does it, if the nodes differ, the op accepts the descriptor and there is a place for all to meet.
 * Hazards among the nodes themselves are overlaps among its operands, which the op refuses. Where
 * it lets an output be an input, the pattern must know that the nodes read that input first. */
bool ghal_merge_nodes(gpuhal_graph *graph, const ghal_merge *merge);

static inline uint32_t ghal_window_start(const ghal_node *node) {
    return node->position > GHAL_FUSION_WINDOW ? node->position - GHAL_FUSION_WINDOW : 0;
}

/* Whether a node from position `first` up to `end` may change what the view holds. */
bool ghal_may_change(gpuhal_graph *graph, const gpuhal_view *view, uint32_t first, uint32_t end);

/* Lists in order the nodes but `node` that touch the view's bytes of a temporary. It gives none if
 * there are too many, or if any that uses the temporary is beyond the window. */
uint32_t ghal_other_users(gpuhal_graph *graph, const ghal_node *node, const gpuhal_view *view,
                          ghal_node *users[MOST_USERS]);

#endif
