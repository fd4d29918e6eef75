/* What the patterns share. patterns.c has their table and those of a dense layer. */
#ifndef GHAL_PATTERNS_H
#define GHAL_PATTERNS_H

#include "graph/merge.h"
#include "graph/views.h"

/* The op that writes a temporary, if nothing else does and it has so many readers. */
static inline ghal_node *writer_of(const gpuhal_view *view, gpuhal_op op, uint32_t reads) {
    const ghal_value *value = ghal_value_of(view->buffer);
    return value && value->reads == reads && value->writes == 1 && ghal_node_is(value->writer, op)
               ? value->writer
               : NULL;
}

static inline ghal_node *sole_writer(const gpuhal_view *view, gpuhal_op op) {
    return writer_of(view, op, 1);
}

/* The same, where the view is that op's whole `output`. */
#define PRODUCER(view, NAME, name) \
    producer(view, GPUHAL_OP_##NAME, offsetof(gpuhal_##name##_desc, output))

static inline ghal_node *producer(const gpuhal_view *view, gpuhal_op op, size_t output_offset) {
    ghal_node *node = sole_writer(view, op);
    return node && ghal_same_view(view, (const void *)((char *)&node->desc + output_offset)) ? node
                                                                                             : NULL;
}

/* The same, where the view and that output are the same packed elements. */
#define PACKED_PRODUCER(view, NAME, name) \
    packed_producer(view, GPUHAL_OP_##NAME, offsetof(gpuhal_##name##_desc, output))

static inline ghal_node *packed_producer(const gpuhal_view *view, gpuhal_op op,
                                         size_t output_offset) {
    ghal_node *node = sole_writer(view, op);
    return node && ghal_same_packed(view, (const void *)((char *)&node->desc + output_offset))
               ? node
               : NULL;
}

static inline bool is_unscaled(float scale) {
    return scale == 0 || scale == 1;
}

static inline bool is_plain_copy(const ghal_node *node) {
    if (!ghal_node_is(node, GPUHAL_OP_CONVERT))
        return false;
    const gpuhal_convert_desc *d = &node->desc.convert;
    return is_unscaled(d->scale) && d->input.type == d->output.type &&
           ghal_same_shape(&d->input, &d->output);
}

static inline bool is_weighted_rms(const gpuhal_norm_desc *norm) {
    return norm->kind == GPUHAL_NORM_RMS && norm->weight.buffer && !norm->bias.buffer;
}

static inline void add_member(ghal_merge *merge, ghal_node *node) {
    int count = 0;
    while (merge->nodes[count])
        count++;
    merge->nodes[count] = node;
}

static inline ghal_node *attempt(gpuhal_graph *graph, const ghal_merge *merge) {
    return ghal_merge_nodes(graph, merge) ? merge->nodes[0] : NULL;
}

/* Takes `x` from an earlier op, and `y` as it is. */
typedef ghal_node *(*binary_pattern)(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                                     const gpuhal_view *y);

static inline ghal_node *commuting(gpuhal_graph *graph, ghal_node *node,
                                   gpuhal_elementwise_kind kind, binary_pattern pattern) {
    const gpuhal_elementwise_desc *d = &node->desc.elementwise;
    if (d->kind != kind)
        return NULL;
    ghal_node *fused = pattern(graph, node, &d->a, &d->b);
    return !fused && ghal_same_shape(&d->a, &d->b) ? pattern(graph, node, &d->b, &d->a) : fused;
}

ghal_node *ghal_fuse_expert_bias(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_route(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_route_softmax(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_route_sum(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_slots(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_slot_weights(gpuhal_graph *graph, ghal_node *node);

ghal_node *ghal_fuse_heads(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_cells(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_key_rope(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_query_rope(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_gated_heads(gpuhal_graph *graph, ghal_node *node);

ghal_node *ghal_fuse_conv_step(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_final_states(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_delta_step(gpuhal_graph *graph, ghal_node *node);
ghal_node *ghal_fuse_gated_norm(gpuhal_graph *graph, ghal_node *node);

#endif
