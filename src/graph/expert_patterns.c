/* The fusions of a mixture of experts: its routing, its biases and its weighted sum. */
#include "graph/patterns.h"

/* Whether `column`, which is [1, n, tokens], has the elements of `rows`, which is [n, tokens]. */
static bool is_column_of(const gpuhal_view *column, const gpuhal_view *rows) {
    const ghal_tensor whole = ghal_tensor_of(rows);
    gpuhal_view wanted =
        gpuhal_view_3d(rows->buffer, rows->offset, rows->type, 1, whole.shape[0], whole.shape[1]);
    wanted.strides[2] = ghal_tensor_byte_stride(&whole, 1);
    return whole.shape[2] * whole.shape[3] == 1 && whole.strides[0] == 1 &&
           ghal_same_view(column, &wanted);
}

static gpuhal_view rows_of(const gpuhal_view *column) {
    const ghal_tensor whole = ghal_tensor_of(column);
    gpuhal_view rows =
        gpuhal_view_2d(whole.buffer, whole.offset, column->type, whole.shape[1], whole.shape[2]);
    rows.strides[0] = ghal_tensor_byte_stride(&whole, 1);
    rows.strides[1] = ghal_tensor_byte_stride(&whole, 2);
    return rows;
}

static ghal_node *add_expert_bias(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                                  const gpuhal_view *y) {
    ghal_node *matmul = PRODUCER(x, MATMUL, matmul);
    ghal_node *gather = PRODUCER(y, GATHER, gather);
    const gpuhal_matmul_desc *d = matmul ? &matmul->desc.matmul : NULL;
    if (!d || !gather || d->gate || d->residual.buffer || d->bias.buffer ||
        !ghal_same_shape(x, y) || !is_unscaled(gather->desc.gather.scale) ||
        !ghal_same_view(&d->expert_ids, &gather->desc.gather.ids))
        return NULL;
    ghal_merge merge = {{matmul, gather, node}, matmul->desc};
    merge.desc.matmul.bias = gather->desc.gather.table;
    merge.desc.matmul.output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

ghal_node *ghal_fuse_expert_bias(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_ADD, add_expert_bias);
}

/* The top-k whose ids a gather looks up in that top-k's own input. */
static ghal_node *chooser_of(const ghal_node *gather) {
    const gpuhal_gather_desc *d = &gather->desc.gather;
    const ghal_value *ids = ghal_value_of(d->ids.buffer);
    ghal_node *top_k = ids ? writer_of(&d->ids, GPUHAL_OP_TOP_K, ids->reads) : NULL;
    return top_k && is_unscaled(d->scale) && !top_k->desc.top_k.values.buffer &&
                   ghal_same_view(&top_k->desc.top_k.ids, &d->ids) &&
                   is_column_of(&d->table, &top_k->desc.top_k.input)
               ? top_k
               : NULL;
}

static ghal_node *attempt_route(gpuhal_graph *graph, ghal_merge merge, gpuhal_route_desc desc) {
    desc.struct_size = sizeof desc;
    merge.changes_op = true;
    merge.op = GPUHAL_OP_ROUTE;
    merge.desc.route = desc;
    return attempt(graph, &merge);
}

/* The softmax of all the logits, and then the best of those. */
ghal_node *ghal_fuse_route(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_gather_desc *d = &node->desc.gather;
    ghal_node *top_k = chooser_of(node);
    ghal_node *softmax = top_k ? writer_of(&d->table, GPUHAL_OP_SOFTMAX, 2) : NULL;
    if (!softmax || !is_unscaled(softmax->desc.softmax.scale) ||
        !ghal_same_view(&softmax->desc.softmax.output, &top_k->desc.top_k.input))
        return NULL;
    return attempt_route(graph, (ghal_merge){{top_k, node, softmax}},
                         (gpuhal_route_desc){.logits = softmax->desc.softmax.input,
                                             .ids = d->ids,
                                             .weights = rows_of(&d->output)});
}

/* The best of the logits, and then the softmax of those. */
ghal_node *ghal_fuse_route_softmax(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_softmax_desc *d = &node->desc.softmax;
    ghal_node *gather = sole_writer(&d->input, GPUHAL_OP_GATHER);
    ghal_node *top_k = gather ? chooser_of(gather) : NULL;
    if (!top_k || !is_unscaled(d->scale) || !is_column_of(&gather->desc.gather.output, &d->input))
        return NULL;
    return attempt_route(graph, (ghal_merge){{top_k, gather, node}},
                         (gpuhal_route_desc){.flags = GPUHAL_ROUTE_NORMALISE,
                                             .logits = top_k->desc.top_k.input,
                                             .ids = top_k->desc.top_k.ids,
                                             .weights = d->output});
}

/* Weights over their sum. A floor under the sum does nothing if the best weight must exceed it. */
ghal_node *ghal_fuse_route_sum(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_elementwise_desc *d = &node->desc.elementwise;
    ghal_node *route =
        d->kind == GPUHAL_ELEMENTWISE_DIVIDE ? writer_of(&d->a, GPUHAL_OP_ROUTE, 2) : NULL;
    const gpuhal_route_desc *r = route ? &route->desc.route : NULL;
    if (!r || r->kind != GPUHAL_ROUTE_SOFTMAX || r->bias.buffer || r->groups || r->scale != 0 ||
        !ghal_same_view(&r->weights, &d->a))
        return NULL;
    ghal_node *clamp = PRODUCER(&d->b, ELEMENTWISE, elementwise);
    const gpuhal_elementwise_desc *c = clamp ? &clamp->desc.elementwise : NULL;
    if (c &&
        (c->kind != GPUHAL_ELEMENTWISE_CLAMP || c->b.buffer || !(c->parameters[1] >= 2) ||
         !(c->parameters[0] * (float)r->logits.shape[0] <= 0.5f) || d->b.type != GPUHAL_TYPE_F32))
        return NULL;
    ghal_node *sum = PRODUCER(c ? &c->a : &d->b, REDUCE, reduce);
    if (!sum || sum->desc.reduce.kind != GPUHAL_REDUCE_SUM ||
        !ghal_same_view(&sum->desc.reduce.input, &d->a))
        return NULL;
    ghal_merge merge = {{route, node, sum, clamp}, route->desc};
    merge.desc.route.flags = GPUHAL_ROUTE_NORMALISE;
    merge.desc.route.weights = d->output;
    return attempt(graph, &merge);
}

/* The first `count` slots of a product by weights, and one of those slots. */
static gpuhal_view first_slots(gpuhal_view products, uint64_t count) {
    const ghal_tensor whole = ghal_tensor_of(&products);
    products.strides[2] = ghal_tensor_byte_stride(&whole, 2);
    products.shape[1] = count;
    return products;
}

static bool is_slot(const gpuhal_view *view, const gpuhal_view *products, uint64_t slot) {
    const ghal_tensor whole = ghal_tensor_of(products);
    gpuhal_view wanted =
        gpuhal_view_2d(whole.buffer, whole.offset + slot * ghal_tensor_byte_stride(&whole, 1),
                       GPUHAL_TYPE_F32, whole.shape[0], whole.shape[2]);
    wanted.strides[1] = ghal_tensor_byte_stride(&whole, 2);
    return slot < whole.shape[1] && ghal_same_view(view, &wanted);
}

/* The whole of a temporary that one multiplication writes. */
static const gpuhal_view *products_in(const gpuhal_view *view) {
    const ghal_value *value = ghal_value_of(view->buffer);
    const bool is_product = value && value->writes == 1 &&
                            ghal_node_is(value->writer, GPUHAL_OP_ELEMENTWISE) &&
                            value->writer->desc.elementwise.kind == GPUHAL_ELEMENTWISE_MULTIPLY;
    return is_product ? &value->writer->desc.elementwise.output : NULL;
}

/* Adding up experts' slots one by one makes a sum, which grows by a slot with each addition. What
 * is added after those is its addend. */
static ghal_node *add_slot(gpuhal_graph *graph, ghal_node *node, const gpuhal_view *x,
                           const gpuhal_view *y) {
    ghal_node *sum = PRODUCER(x, WEIGHTED_SUM, weighted_sum);
    const gpuhal_view *products = products_in(y);
    ghal_merge merge = {{node, sum}, .changes_op = true, .op = GPUHAL_OP_WEIGHTED_SUM};
    gpuhal_weighted_sum_desc *d = &merge.desc.weighted_sum;
    if (sum) {
        *d = sum->desc.weighted_sum;
        if (d->addend.buffer)
            return NULL;
        const uint64_t count = ghal_tensor_of(&d->input).shape[1];
        const gpuhal_view summed = products ? first_slots(*products, count) : (gpuhal_view){0};
        if (!d->weights.buffer && ghal_same_view(&summed, &d->input) && is_slot(y, products, count))
            d->input = first_slots(*products, count + 1);
        else
            d->addend = *y;
    } else if (products && is_slot(x, products, 0) && is_slot(y, products, 1)) {
        *d = (gpuhal_weighted_sum_desc){sizeof *d, first_slots(*products, 2)};
    } else {
        return NULL;
    }
    d->output = node->desc.elementwise.output;
    return attempt(graph, &merge);
}

ghal_node *ghal_fuse_slots(gpuhal_graph *graph, ghal_node *node) {
    return commuting(graph, node, GPUHAL_ELEMENTWISE_ADD, add_slot);
}

ghal_node *ghal_fuse_slot_weights(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_weighted_sum_desc *d = &node->desc.weighted_sum;
    ghal_node *product = PRODUCER(&d->input, ELEMENTWISE, elementwise);
    const gpuhal_elementwise_desc *p = product ? &product->desc.elementwise : NULL;
    if (!p || p->kind != GPUHAL_ELEMENTWISE_MULTIPLY || d->weights.buffer)
        return NULL;
    ghal_merge merge = {{node, product}, node->desc};
    merge.desc.weighted_sum.weights = rows_of(&p->b);
    merge.desc.weighted_sum.input = p->a;
    return p->b.shape[0] == 1 ? attempt(graph, &merge) : NULL;
}
