/* The table of fusions. A pattern starts from the last op of its kind of group, and says what one
 * op would compute the same; merge.c decides whether that is safe. Each returns the fused node. */
#include "graph/patterns.h"

#include "platform/numbers.h"

static ghal_node *scale_norm(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                             const gpuhal_view *y) {
    ghal_node *norm = PRODUCER(x, NORM, norm);
    if (!norm || norm->desc.norm.weight.buffer || norm->desc.norm.bias.buffer)
        return NULL;
    ghal_merge merge = {{norm, node}, norm->desc};
    merge.desc.norm.weight = *y;
    merge.desc.norm.output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

static ghal_node *fuse_norm_weight(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_MULTIPLY, scale_norm);
}

static ghal_node *shift_norm(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                             const gpuhal_view *y) {
    ghal_node *norm = PRODUCER(x, NORM, norm);
    if (!norm || norm->desc.norm.bias.buffer)
        return NULL;
    ghal_merge merge = {{norm, node}, norm->desc};
    merge.desc.norm.bias = *y;
    merge.desc.norm.output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

static ghal_node *fuse_norm_bias(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_ADD, shift_norm);
}

static ghal_node *scale_activation(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                                   const gpuhal_view *y) {
    ghal_node *first = PRODUCER(x, ELEMENTWISE, elementwise);
    if (!first || first->desc.elementwise.kind == GPUHAL_ELEMENTWISE_SCALE ||
        first->desc.elementwise.b.buffer || x->type != GPUHAL_TYPE_F32)
        return NULL;
    ghal_merge merge = {{first, node}, first->desc};
    merge.desc.elementwise.b = *y;
    merge.desc.elementwise.output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

static ghal_node *fuse_activation(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_MULTIPLY, scale_activation);
}

/* Whether its outputs are its products and biases, with nothing after. */
static bool is_affine(const gpuhal_matmul_desc *d) {
    return !d->gate && !d->residual.buffer;
}

static ghal_node *add_bias(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                           const gpuhal_view *y) {
    ghal_node *matmul = PRODUCER(x, MATMUL, matmul);
    const gpuhal_matmul_desc *d = matmul ? &matmul->desc.matmul : NULL;
    if (!d || !is_affine(d) || d->bias.buffer || d->expert_ids.buffer)
        return NULL;
    /* For one token a residual has a bias's shape. What the graph computes is taken for one. */
    if (ghal_value_of(y->buffer) && ghal_same_shape(x, y))
        return NULL;
    ghal_merge merge = {{matmul, node}, matmul->desc};
    merge.desc.matmul.bias = *y;
    merge.desc.matmul.output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

static ghal_node *fuse_bias(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_ADD, add_bias);
}

static ghal_node *add_residual(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                               const gpuhal_view *y) {
    ghal_node *matmul = PRODUCER(x, MATMUL, matmul);
    if (!matmul || matmul->desc.matmul.residual.buffer)
        return NULL;
    ghal_merge merge = {{matmul, node}, matmul->desc};
    merge.desc.matmul.residual = *y;
    merge.desc.matmul.output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

static ghal_node *fuse_residual(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_ADD, add_residual);
}

/* Whether both multiply the same x, rounded alike. */
static bool share_input(const gpuhal_matmul_desc *a, const gpuhal_matmul_desc *b) {
    return is_affine(a) && is_affine(b) && a->flags == b->flags &&
           ghal_same_view(&a->input, &b->input) && ghal_same_view(&a->expert_ids, &b->expert_ids) &&
           ghal_same_view(&a->norm_weight, &b->norm_weight) &&
           (!a->norm_weight.buffer || a->norm_epsilon == b->norm_epsilon);
}

static bool has_one_product(const gpuhal_matmul_desc *d) {
    return !d->also[0].weight && !d->also[1].weight;
}

static bool is_activation(const gpuhal_elementwise_desc *d) {
    return d->kind == GPUHAL_ELEMENTWISE_SILU || d->kind == GPUHAL_ELEMENTWISE_GELU;
}

static ghal_node *fuse_gate(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_elementwise_desc *d = &node->desc.elementwise;
    ghal_node *gate = PRODUCER(&d->a, MATMUL, matmul);
    ghal_node *up = PRODUCER(&d->b, MATMUL, matmul);
    if (!is_activation(d) || !gate || !up || gate->desc.matmul.bias.buffer ||
        !has_one_product(&gate->desc.matmul) || gate == up ||
        !share_input(&gate->desc.matmul, &up->desc.matmul))
        return NULL;
    ghal_merge merge = {{up, gate, node}, up->desc};
    merge.desc.matmul.gate = gate->desc.matmul.weight;
    merge.desc.matmul.activation =
        d->kind == GPUHAL_ELEMENTWISE_GELU ? GPUHAL_ACTIVATION_GELU : GPUHAL_ACTIVATION_SILU;
    merge.desc.matmul.output = d->output;
    return attempt(graph, &merge);
}

static ghal_node *fuse_products(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_matmul_desc *d = &node->desc.matmul;
    for (uint32_t at = ghal_window_start(node); has_one_product(d) && at < node->position; at++) {
        ghal_node *first = graph->nodes[at];
        graph->steps++;
        if (!ghal_node_is(first, GPUHAL_OP_MATMUL) || first->desc.matmul.also[1].weight ||
            !share_input(&first->desc.matmul, d))
            continue;
        ghal_merge merge = {{first, node}, first->desc};
        merge.desc.matmul.also[first->desc.matmul.also[0].weight != NULL] =
            (gpuhal_projection){d->weight, d->output, d->bias};
        if (attempt(graph, &merge))
            return first;
    }
    return NULL;
}

/* Gives the rows of the norm's input that `rows` names of its output, which may be reshaped. */
static bool rows_before(const gpuhal_norm_desc *norm, const gpuhal_view *rows, gpuhal_view *input) {
    *input = norm->input;
    if (ghal_same_view(rows, &norm->output))
        return true;
    const ghal_tensor from = ghal_tensor_of(&norm->input);
    const ghal_tensor to = ghal_tensor_of(&norm->output);
    const ghal_tensor read = ghal_tensor_of(rows);
    *input = *rows;
    input->buffer = from.buffer;
    input->offset = from.offset;
    return ghal_is_packed(&from) && ghal_is_packed(&to) && ghal_is_packed(&read) &&
           read.offset == to.offset && read.span == to.span && read.row_size == to.row_size;
}

static uint32_t kernels_of(gpuhal_graph *graph, const gpuhal_matmul_desc *desc) {
    ghal_op_needs needs;
    return ghal_op_measure(graph->device, GPUHAL_OP_MATMUL, desc, &needs) ? UINT32_MAX
                                                                          : needs.kernels;
}

/* Where matmuls alone read a norm, each but the last takes a copy, if that costs it no kernel. */
static bool may_copy_norm(gpuhal_graph *graph, const ghal_node *norm, const ghal_merge *merge) {
    const gpuhal_norm_desc *n = &norm->desc.norm;
    const ghal_node *node = merge->nodes[0];
    ghal_node *users[MOST_USERS];
    const uint32_t count = ghal_other_users(graph, norm, &n->output, users);
    for (uint32_t i = 0; i < count; i++)
        if (!ghal_node_is(users[i], GPUHAL_OP_MATMUL) ||
            users[i]->desc.matmul.input.buffer != n->output.buffer)
            return false;
    return count && !ghal_may_change(graph, &n->input, norm->position, node->position) &&
           !ghal_may_change(graph, &n->weight, norm->position, node->position) &&
           kernels_of(graph, &merge->desc.matmul) <= kernels_of(graph, &node->desc.matmul);
}

static ghal_node *fuse_norm(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_matmul_desc *d = &node->desc.matmul;
    const ghal_value *value = ghal_value_of(d->input.buffer);
    ghal_node *norm = value ? writer_of(&d->input, GPUHAL_OP_NORM, value->reads) : NULL;
    const gpuhal_norm_desc *n = norm ? &norm->desc.norm : NULL;
    if (!n || !is_weighted_rms(n) || d->norm_weight.buffer)
        return NULL;
    ghal_merge merge = {{node, value->reads == 1 ? norm : NULL}, node->desc};
    merge.desc.matmul.norm_weight = n->weight;
    merge.desc.matmul.norm_epsilon = n->epsilon;
    return rows_before(n, &d->input, &merge.desc.matmul.input) &&
                   (value->reads == 1 || may_copy_norm(graph, norm, &merge))
               ? attempt(graph, &merge)
               : NULL;
}

/* Each goes over the whole graph in turn, so a later one sees what the earlier ones made. */
static const struct {
    const char *name;
    gpuhal_op last;
    ghal_node *(*fuse)(gpuhal_graph *graph, ghal_node *node);
} patterns[] = {
    {"norm weight", GPUHAL_OP_ELEMENTWISE, fuse_norm_weight},
    {"activation", GPUHAL_OP_ELEMENTWISE, fuse_activation},
    {"bias", GPUHAL_OP_ELEMENTWISE, fuse_bias},
    {"expert bias", GPUHAL_OP_ELEMENTWISE, ghal_fuse_expert_bias},
    {"route", GPUHAL_OP_GATHER, ghal_fuse_route},
    {"route softmax", GPUHAL_OP_SOFTMAX, ghal_fuse_route_softmax},
    {"route sum", GPUHAL_OP_ELEMENTWISE, ghal_fuse_route_sum},
    {"gate", GPUHAL_OP_ELEMENTWISE, fuse_gate},
    {"residual", GPUHAL_OP_ELEMENTWISE, fuse_residual},
    {"slots", GPUHAL_OP_ELEMENTWISE, ghal_fuse_slots},
    {"slot weights", GPUHAL_OP_WEIGHTED_SUM, ghal_fuse_slot_weights},
    {"norm bias", GPUHAL_OP_ELEMENTWISE, fuse_norm_bias},
    {"products", GPUHAL_OP_MATMUL, fuse_products},
    {"input norm", GPUHAL_OP_MATMUL, fuse_norm},
    {"heads", GPUHAL_OP_SCATTER, ghal_fuse_heads},
    {"cells", GPUHAL_OP_SCATTER, ghal_fuse_cells},
    {"key rope", GPUHAL_OP_KV_STORE, ghal_fuse_key_rope},
    {"query rope", GPUHAL_OP_ATTENTION, ghal_fuse_query_rope},
    {"conv step", GPUHAL_OP_CAUSAL_CONV, ghal_fuse_conv_step},
    {"final states", GPUHAL_OP_DELTA_NET, ghal_fuse_final_states},
    {"delta step", GPUHAL_OP_DELTA_NET, ghal_fuse_delta_step},
    {"gated norm", GPUHAL_OP_ELEMENTWISE, ghal_fuse_gated_norm},
    {"gated heads", GPUHAL_OP_ELEMENTWISE, ghal_fuse_gated_heads},
};

const char *ghal_pattern_name(uint32_t index) {
    return index < GHAL_COUNT(patterns) ? patterns[index].name : NULL;
}

void ghal_graph_fuse(gpuhal_graph *graph) {
    for (uint32_t i = 0; i < GHAL_COUNT(patterns); i++)
        for (size_t at = 0; at < graph->node_count; at++, graph->steps++) {
            ghal_node *node = graph->nodes[at];
            ghal_node *fused =
                ghal_node_is(node, patterns[i].last) ? patterns[i].fuse(graph, node) : NULL;
            if (fused)
                fused->patterns |= 1u << i;
        }
}
