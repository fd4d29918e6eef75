/* The fusions of what happens to a token's heads between their projections and the attention. */
#include "graph/patterns.h"

#include "platform/numbers.h"

#include <string.h>

/* The store has no YaRN. It has no sections either, and refuses their positions. */
static bool is_plain(const ghal_node *rope) {
    const gpuhal_yarn *yarn = rope ? &rope->desc.rope.yarn : NULL;
    return yarn && yarn->strength == 0 && (yarn->magnitude == 0 || yarn->magnitude == 1);
}

/* Rows of whole heads, with the heads as an axis. */
static gpuhal_view in_heads(const gpuhal_view *rows, uint64_t head_size) {
    const ghal_tensor tensor = ghal_tensor_of(rows);
    gpuhal_view heads = gpuhal_view_3d(rows->buffer, rows->offset, rows->type, head_size,
                                       tensor.shape[0] / head_size, tensor.shape[1]);
    heads.strides[2] = ghal_tensor_byte_stride(&tensor, 1);
    return heads;
}

/* Of floats, since the store saturates a quantised cache, and a scatter does not. */
static bool is_matrix_of(const gpuhal_view *view, uint64_t head_size) {
    const ghal_tensor tensor = ghal_tensor_of(view);
    return ghal_is_float(tensor.type) && tensor.strides[0] == 1 &&
           tensor.shape[0] % head_size == 0 && tensor.shape[2] == 1 && tensor.shape[3] == 1;
}

/* Scatters of turned keys and of values are a store by cells. */
static ghal_node *store_by_cells(gpuhal_graph *graph, ghal_node *keys, ghal_node *values) {
    const gpuhal_scatter_desc *k = &keys->desc.scatter;
    const gpuhal_scatter_desc *v = &values->desc.scatter;
    ghal_node *rope = sole_writer(&k->input, GPUHAL_OP_ROPE);
    if (!is_plain(rope))
        return NULL;
    const gpuhal_rope_desc *r = &rope->desc.rope;
    const uint64_t size = r->input.shape[0];
    const gpuhal_view turned = in_heads(&k->input, size);
    if (!is_matrix_of(&k->input, size) || !is_matrix_of(&k->table, size) ||
        !is_matrix_of(&v->input, size) || !is_matrix_of(&v->table, size) ||
        !ghal_same_view(&turned, &r->output))
        return NULL;
    ghal_merge merge = {{values, keys, rope}, .changes_op = true, .op = GPUHAL_OP_KV_STORE};
    merge.desc.kv_store = (gpuhal_kv_store_desc){
        .struct_size = sizeof merge.desc.kv_store,
        .flags = GPUHAL_KV_STORE_ROTATE,
        .cache = {in_heads(&k->table, size), in_heads(&v->table, size), r->positions},
        .keys = r->input,
        .values = in_heads(&v->input, size),
        .rotation = r->rotation,
        .cells = k->ids,
        .value_cells = v->ids};
    return attempt(graph, &merge);
}

/* Tries a scatter and the one before it as the keys' and the values', in either order. */
static ghal_node *fuse_scatters(gpuhal_graph *graph, ghal_node *node,
                                ghal_node *(*store)(gpuhal_graph *, ghal_node *, ghal_node *)) {
    for (uint32_t at = node->position; at-- > ghal_window_start(node); graph->steps++) {
        ghal_node *other = graph->nodes[at];
        if (!ghal_node_is(other, GPUHAL_OP_SCATTER))
            continue;
        ghal_node *fused = store(graph, other, node);
        return fused ? fused : store(graph, node, other);
    }
    return NULL;
}

ghal_node *ghal_fuse_cells(gpuhal_graph *graph, ghal_node *node) {
    return fuse_scatters(graph, node, store_by_cells);
}

ghal_node *ghal_fuse_key_rope(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_kv_store_desc *d = &node->desc.kv_store;
    ghal_node *rope = PRODUCER(&d->keys, ROPE, rope);
    if (!is_plain(rope) || d->flags & GPUHAL_KV_STORE_ROTATE ||
        !ghal_same_view(&rope->desc.rope.positions, &d->cache.positions))
        return NULL;
    ghal_merge merge = {{node, rope}, node->desc};
    merge.desc.kv_store.flags |= GPUHAL_KV_STORE_ROTATE;
    merge.desc.kv_store.rotation = rope->desc.rope.rotation;
    merge.desc.kv_store.keys = rope->desc.rope.input;
    return attempt(graph, &merge);
}

static bool same_rotation(const gpuhal_rotation *a, const gpuhal_rotation *b) {
    return a->style == b->style && a->dimensions == b->dimensions && a->base == b->base &&
           a->position_scale == b->position_scale && ghal_same_view(&a->factors, &b->factors);
}

static bool rotates_alike(const gpuhal_kv_store_desc *store, const gpuhal_rope_desc *rope) {
    return store->flags & GPUHAL_KV_STORE_ROTATE &&
           same_rotation(&store->rotation, &rope->rotation) &&
           ghal_same_view(&store->cache.positions, &rope->positions);
}

/* `count` steps along the view's outermost axis, which is `axis`, from `first`. */
static gpuhal_view slice(gpuhal_view view, int axis, uint64_t first, uint64_t count) {
    if (!view.buffer)
        return view;
    const ghal_tensor whole = ghal_tensor_of(&view);
    view.offset += first * ghal_tensor_byte_stride(&whole, axis);
    view.shape[axis] = count;
    return view;
}

/* Whether the attention's tokens are the rope's from `*first` on, and each is idle for it if it is
 * for the store, which leaves an idle token's queries unturned. */
static bool idles_alike(const gpuhal_attention_desc *attention, const gpuhal_kv_store_desc *store,
                        const gpuhal_rope_desc *rope, uint64_t *first) {
    *first = 0;
    if (store->cells.buffer) /* none is idle */
        return ghal_same_view(&rope->output, &attention->queries);
    const gpuhal_kv_cache *stored = &store->cache;
    const gpuhal_kv_cache *seen = &attention->cache;
    const uint64_t count = seen->positions.shape[0];
    *first = (seen->positions.offset - stored->positions.offset) / sizeof(int32_t);
    if (!ghal_fits(*first, count, stored->positions.shape[0]))
        return false;
    const gpuhal_view positions = slice(stored->positions, 0, *first, count);
    const gpuhal_view sequences = slice(stored->sequences, 0, *first, count);
    const gpuhal_view queries = slice(rope->output, 2, *first, count);
    const ghal_tensor read = ghal_tensor_of(&seen->keys);
    const ghal_tensor written = ghal_tensor_of(&stored->keys);
    return ghal_same_view(&positions, &seen->positions) &&
           ghal_same_view(&sequences, &seen->sequences) &&
           ghal_same_view(&queries, &attention->queries) && read.shape[2] <= written.shape[2] &&
           read.shape[3] <= written.shape[3] && ghal_same_view(&attention->pages, &store->pages);
}

/* The store turns queries in place, so the rope's input must be a temporary that nothing else
 * needs, and the attention then reads that. */
ghal_node *ghal_fuse_query_rope(gpuhal_graph *graph, ghal_node *node) {
    gpuhal_attention_desc *d = &node->desc.attention;
    ghal_node *rope = sole_writer(&d->queries, GPUHAL_OP_ROPE);
    const gpuhal_rope_desc *r = is_plain(rope) ? &rope->desc.rope : NULL;
    const ghal_value *plain = r ? ghal_value_of(r->input.buffer) : NULL;
    if (!plain || plain->reads != 1 || plain->writes != 1)
        return NULL;
    for (uint32_t at = node->position; at-- > ghal_window_start(node);) {
        ghal_node *store = graph->nodes[at];
        const gpuhal_kv_store_desc *s = &store->desc.kv_store;
        uint64_t first;
        graph->steps++;
        if (!ghal_node_is(store, GPUHAL_OP_KV_STORE) || s->queries.buffer || !rotates_alike(s, r) ||
            !idles_alike(d, s, r, &first) ||
            ghal_may_change(graph, &d->cache.positions, at, node->position) ||
            ghal_may_change(graph, &d->cache.sequences, at, node->position))
            continue;
        ghal_merge merge = {{store, rope}, store->desc};
        merge.desc.kv_store.queries = r->input;
        if (!attempt(graph, &merge))
            continue;
        ghal_node_unlink(node);
        d->queries = slice(r->input, 2, first, ghal_tensor_of(&d->queries).shape[2]);
        ghal_node_link(node);
        return store;
    }
    return NULL;
}

/* The rest is for a store that the API's cannot be: one with norms, YaRN, sections, transforms or a
 * quantised cache. */

/* Gives what the rows were before their Hadamard transform, if they had one. */
static gpuhal_view untransformed(ghal_merge *merge, gpuhal_view rows, ghal_stored_heads *heads) {
    ghal_node *node = PACKED_PRODUCER(&rows, HADAMARD, hadamard);
    const gpuhal_hadamard_desc *d = node ? &node->desc.hadamard : NULL;
    const ghal_tensor input = ghal_tensor_of(d ? &d->input : &rows);
    if (!d || !ghal_is_packed(&input))
        return rows;
    add_member(merge, node);
    heads->run = input.shape[0];
    rows.buffer = input.buffer;
    rows.offset = input.offset;
    return rows;
}

static void take_rope(ghal_merge *merge, ghal_node *rope, ghal_stored_heads *heads) {
    add_member(merge, rope);
    heads->input = rope->desc.rope.input;
    ghal_node *norm = PRODUCER(&heads->input, NORM, norm);
    const gpuhal_norm_desc *n = norm ? &norm->desc.norm : NULL;
    if (!n || !is_weighted_rms(n))
        return;
    add_member(merge, norm);
    heads->input = n->input;
    heads->norm_weight = n->weight;
    heads->epsilon = n->epsilon;
}

static bool turn_alike(const gpuhal_rope_desc *a, const gpuhal_rope_desc *b) {
    return same_rotation(&a->rotation, &b->rotation) &&
           ghal_same_view(&a->positions, &b->positions) && a->yarn.strength == b->yarn.strength &&
           a->yarn.first_pair == b->yarn.first_pair && a->yarn.last_pair == b->yarn.last_pair &&
           a->yarn.magnitude == b->yarn.magnitude &&
           !memcmp(a->sections, b->sections, sizeof a->sections) && a->flags == b->flags;
}

/* The queries are those of the nearest other rope that turns as the keys' does. */
static bool take_queries(gpuhal_graph *graph, ghal_merge *merge, const ghal_node *keys) {
    ghal_stored_heads *queries = &merge->desc.head_store.queries;
    ghal_node *rope = NULL;
    for (uint32_t at = merge->nodes[0]->position; !rope && at-- > ghal_window_start(keys);
         graph->steps++) {
        ghal_node *node = graph->nodes[at];
        if (node != keys && ghal_node_is(node, GPUHAL_OP_ROPE) &&
            turn_alike(&node->desc.rope, &keys->desc.rope))
            rope = node;
    }
    if (!rope)
        return false;
    take_rope(merge, rope, queries);
    queries->output = rope->desc.rope.output;
    ghal_node *users[MOST_USERS];
    const uint32_t count = ghal_other_users(graph, rope, &queries->output, users);
    if (count == 1 && ghal_node_is(users[0], GPUHAL_OP_HADAMARD) &&
        PACKED_PRODUCER(&users[0]->desc.hadamard.input, ROPE, rope) == rope) {
        add_member(merge, users[0]);
        queries->run = (uint32_t)users[0]->desc.hadamard.input.shape[0];
        queries->output = users[0]->desc.hadamard.output;
    }
    return true;
}

static ghal_node *store_heads(gpuhal_graph *graph, ghal_node *keys, ghal_node *values) {
    const gpuhal_scatter_desc *k = &keys->desc.scatter;
    const gpuhal_scatter_desc *v = &values->desc.scatter;
    ghal_merge merge = {{values, keys}, .changes_op = true, .op = GHAL_FUSED(HEAD_STORE)};
    gpuhal_head_store_desc *d = &merge.desc.head_store;
    *d = (gpuhal_head_store_desc){sizeof *d, .keys = {.cells = k->ids, .output = k->table},
                                  .values = {.cells = v->ids, .output = v->table}};
    const gpuhal_view key_rows = untransformed(&merge, k->input, &d->keys);
    const gpuhal_view value_rows = untransformed(&merge, v->input, &d->values);
    ghal_node *rope = sole_writer(&key_rows, GPUHAL_OP_ROPE);
    if (!rope)
        return NULL;
    d->rope = rope->desc.rope;
    const uint64_t size = d->rope.input.shape[0];
    const gpuhal_view turned = in_heads(&key_rows, size);
    if (!is_matrix_of(&key_rows, size) || !is_matrix_of(&value_rows, size) ||
        !ghal_same_view(&turned, &d->rope.output))
        return NULL;
    d->values.input = in_heads(&value_rows, size);
    take_rope(&merge, rope, &d->keys);
    if (is_plain(rope) && ghal_tensor_of(&d->rope.positions).shape[1] == 1 &&
        !d->keys.norm_weight.buffer && !d->keys.run && !d->values.run &&
        is_matrix_of(&k->table, size) && is_matrix_of(&v->table, size))
        return NULL;
    ghal_merge whole = merge;
    ghal_node *fused = take_queries(graph, &whole, rope) ? attempt(graph, &whole) : NULL;
    return fused ? fused : attempt(graph, &merge);
}

ghal_node *ghal_fuse_heads(gpuhal_graph *graph, ghal_node *node) {
    return fuse_scatters(graph, node, store_heads);
}

/* Gives a packed view the shape of `like`. An absent one stays so. */
static bool reshape(gpuhal_view *view, const ghal_tensor *like) {
    const ghal_tensor packed = ghal_tensor_of(view);
    if (view->buffer)
        *view = gpuhal_view_4d(view->buffer, view->offset, view->type, like->shape[0],
                               like->shape[1], like->shape[2], like->shape[3]);
    return !packed.buffer || ghal_is_packed(&packed);
}

/* Gates that lie between the queries' heads are copied out, only to be read once. */
ghal_node *ghal_fuse_gated_heads(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_elementwise_desc *d = &node->desc.elementwise;
    ghal_node *copy = PACKED_PRODUCER(&d->a, CONVERT, convert);
    if (!copy || !is_plain_copy(copy) || (d->b.buffer && !ghal_same_shape(&d->a, &d->b)))
        return NULL;
    ghal_merge merge = {{node, copy}, node->desc};
    merge.desc.elementwise.a = copy->desc.convert.input;
    const ghal_tensor gates = ghal_tensor_of(&merge.desc.elementwise.a);
    return gates.strides[0] == 1 && reshape(&merge.desc.elementwise.b, &gates) &&
                   reshape(&merge.desc.elementwise.output, &gates)
               ? attempt(graph, &merge)
               : NULL;
}
