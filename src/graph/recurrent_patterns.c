/* The fusions of a recurrent layer, whose step would otherwise be some twenty tiny kernels. */
#include "graph/patterns.h"

#include <string.h>

static bool copies_f32(const ghal_node *node) {
    return is_plain_copy(node) && node->desc.convert.input.type == GPUHAL_TYPE_F32;
}

/* Each sequence's state, which is the view's first `axes` axes, as a row. Absent if it has gaps. */
static gpuhal_view state_rows(const gpuhal_view *view, int axes) {
    ghal_tensor one = ghal_tensor_of(view);
    const uint64_t sequences = one.shape[axes];
    const uint64_t stride = ghal_tensor_byte_stride(&one, axes);
    one.shape[axes] = 1;
    gpuhal_view rows =
        gpuhal_view_2d(view->buffer, view->offset, view->type,
                       (uint64_t)one.shape[0] * one.shape[1] * one.shape[2], sequences);
    rows.strides[1] = stride;
    return ghal_is_packed(&one) ? rows : (gpuhal_view){0};
}

/* Takes in the gather that made the first states. With several sequences, one might overwrite a row
 * that another has yet to read. */
static ghal_node *attempt_step(gpuhal_graph *graph, ghal_merge merge, size_t states_offset) {
    ghal_state_rows *states = (ghal_state_rows *)((char *)&merge.desc + states_offset);
    if (!states->first.buffer || !states->last.buffer)
        return NULL;
    const ghal_merge without = merge;
    ghal_node *gather = PACKED_PRODUCER(&states->first, GATHER, gather);
    const gpuhal_gather_desc *g = gather ? &gather->desc.gather : NULL;
    if (g && states->first.shape[1] == 1 && is_unscaled(g->scale) &&
        g->table.shape[0] == states->first.shape[0]) {
        add_member(&merge, gather);
        states->ids = g->ids;
        states->first = g->table;
        if (attempt(graph, &merge))
            return merge.nodes[0];
    }
    return attempt(graph, &without);
}

/* Whether `part` is `count` steps along the first axis of `whole`, from `first`. */
static bool is_part(const gpuhal_view *part, const gpuhal_view *whole, uint64_t first,
                    uint64_t count) {
    const ghal_tensor all = ghal_tensor_of(whole);
    const ghal_tensor some = ghal_tensor_of(part);
    return some.buffer == all.buffer && some.type == all.type && some.shape[0] == count &&
           some.offset == all.offset + first * ghal_tensor_byte_stride(&all, 0) &&
           (count == 1 || some.strides[0] == all.strides[0]) &&
           !memcmp(some.shape + 1, all.shape + 1, sizeof all.shape - sizeof *all.shape) &&
           !memcmp(some.strides + 1, all.strides + 1, sizeof all.strides - sizeof *all.strides);
}

/* The state and the tokens are copied end to end, and the last of those are the next state. */
ghal_node *ghal_fuse_conv_step(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_causal_conv_desc *c = &node->desc.causal_conv;
    const uint64_t kept = c->weights.shape[0] - 1;
    const uint64_t tokens = c->input.shape[0] - kept;
    ghal_node *users[MOST_USERS];
    if (ghal_other_users(graph, node, &c->input, users) != 3 || users[1]->position > node->position)
        return NULL;
    for (int i = 0; i < 3; i++)
        if (!copies_f32(users[i]))
            return NULL;
    const gpuhal_convert_desc *state = &users[0]->desc.convert;
    const gpuhal_convert_desc *given = &users[1]->desc.convert;
    const gpuhal_convert_desc *next = &users[2]->desc.convert;
    if (!is_part(&state->output, &c->input, 0, kept) ||
        !is_part(&given->output, &c->input, kept, tokens) ||
        !is_part(&next->input, &c->input, tokens, kept) || given->input.buffer == c->input.buffer ||
        state->input.buffer == c->input.buffer || next->output.buffer == c->input.buffer ||
        c->weights.buffer == c->input.buffer)
        return NULL;
    ghal_merge merge = {
        {node, users[0], users[1], users[2]}, .changes_op = true, .op = GHAL_FUSED(CONV_STEP)};
    gpuhal_conv_step_desc *d = &merge.desc.conv_step;
    *d = (gpuhal_conv_step_desc){
        sizeof *d,
        .states = {.first = state_rows(&state->input, 2), .last = state_rows(&next->output, 2)},
        given->input, c->weights, c->output};
    if (ghal_other_users(graph, node, &c->output, users) == 1 &&
        ghal_node_is(users[0], GPUHAL_OP_ELEMENTWISE)) {
        const gpuhal_elementwise_desc *e = &users[0]->desc.elementwise;
        d->has_silu = e->kind == GPUHAL_ELEMENTWISE_SILU && !e->b.buffer &&
                      PRODUCER(&e->a, CAUSAL_CONV, causal_conv) == node;
        if (d->has_silu) {
            add_member(&merge, users[0]);
            d->output = e->output;
        }
    }
    return attempt_step(graph, merge, offsetof(gpuhal_conv_step_desc, states));
}

/* Final states that are only copied elsewhere go straight there. */
ghal_node *ghal_fuse_final_states(gpuhal_graph *graph, ghal_node *node) {
    ghal_merge merge = {{node}, node->desc};
    gpuhal_view *states = &merge.desc.delta_net.recurrence.final_states;
    const ghal_tensor written = ghal_tensor_of(states);
    ghal_node *users[MOST_USERS];
    ghal_node *copy = ghal_other_users(graph, node, states, users) == 1 ? users[0] : NULL;
    if (!copy || copy->position < node->position || !copies_f32(copy) ||
        !ghal_same_packed(&copy->desc.convert.input, states))
        return NULL;
    const ghal_tensor target = ghal_tensor_of(&copy->desc.convert.output);
    const uint32_t *n = written.shape;
    *states = gpuhal_view_4d(target.buffer, target.offset, GPUHAL_TYPE_F32, n[0], n[1], n[2], n[3]);
    merge.nodes[1] = copy;
    return ghal_is_packed(&target) ? attempt(graph, &merge) : NULL;
}

/* The function of one kind that wrote the view's elements, in the same order. */
static ghal_node *function_behind(const gpuhal_view *view, gpuhal_elementwise_kind kind) {
    ghal_node *node = PACKED_PRODUCER(view, ELEMENTWISE, elementwise);
    return node && node->desc.elementwise.kind == kind ? node : NULL;
}

static bool is_l2_norm(const ghal_node *node) {
    return node && node->desc.norm.kind == GPUHAL_NORM_L2 && !node->desc.norm.weight.buffer &&
           !node->desc.norm.bias.buffer;
}

ghal_node *ghal_fuse_delta_step(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_delta_net_desc *n = &node->desc.delta_net;
    const gpuhal_recurrence *r = &n->recurrence;
    ghal_merge merge = {{node}, .changes_op = true, .op = GHAL_FUSED(DELTA_STEP)};
    gpuhal_delta_step_desc *d = &merge.desc.delta_step;
    *d = (gpuhal_delta_step_desc){
        sizeof *d,
        n->scale,
        .states = {.first = state_rows(&r->states, 3), .last = state_rows(&r->final_states, 3)},
        r->values,
        n->queries,
        n->keys,
        n->gates,
        n->betas,
        .output = r->output};
    ghal_node *queries = PRODUCER(&n->queries, NORM, norm);
    ghal_node *keys = PRODUCER(&n->keys, NORM, norm);
    d->has_unit_keys = is_l2_norm(queries) && is_l2_norm(keys) &&
                       queries->desc.norm.epsilon == keys->desc.norm.epsilon;
    if (d->has_unit_keys) {
        add_member(&merge, queries);
        add_member(&merge, keys);
        d->queries = queries->desc.norm.input;
        d->keys = keys->desc.norm.input;
        d->epsilon = keys->desc.norm.epsilon;
    }
    ghal_node *betas = function_behind(&n->betas, GPUHAL_ELEMENTWISE_SIGMOID);
    d->has_logistic = betas && !betas->desc.elementwise.b.buffer;
    if (d->has_logistic) {
        add_member(&merge, betas);
        d->betas = betas->desc.elementwise.a;
    }
    ghal_node *gates = function_behind(&n->gates, GPUHAL_ELEMENTWISE_SOFTPLUS);
    const gpuhal_elementwise_desc *g = gates ? &gates->desc.elementwise : NULL;
    const ghal_tensor rates = ghal_tensor_of(g ? &g->b : &d->rates);
    if (g && ghal_tensor_rows(&rates) == 1 &&
        rates.shape[0] == ghal_tensor_of(&r->values).shape[1]) {
        add_member(&merge, gates);
        d->gates = g->a;
        d->rates = g->b;
    }
    return attempt_step(graph, merge, offsetof(gpuhal_delta_step_desc, states));
}

ghal_node *ghal_fuse_gated_norm(gpuhal_graph *graph, ghal_node *node) {
    const gpuhal_elementwise_desc *e = &node->desc.elementwise;
    ghal_node *norm = e->kind == GPUHAL_ELEMENTWISE_SILU ? PRODUCER(&e->b, NORM, norm) : NULL;
    if (!norm || !is_weighted_rms(&norm->desc.norm) || !ghal_same_shape(&e->a, &e->b))
        return NULL;
    ghal_merge merge = {{node, norm}, .changes_op = true, .op = GHAL_FUSED(GATED_NORM)};
    merge.desc.gated_norm =
        (gpuhal_gated_norm_desc){sizeof merge.desc.gated_norm, norm->desc.norm, e->a};
    merge.desc.gated_norm.norm.output = e->output;
    return attempt(graph, &merge);
}
