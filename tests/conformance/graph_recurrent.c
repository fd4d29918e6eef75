/* A layer of a gated delta net, as ggml builds it. Fused, it must give what it gives unfused. */
#include "conformance/graph_fixture.h"

enum { HEAD_SIZE = 32, KEY_HEADS = 2, HEADS = 4, ROWS = 5, BINDINGS = 10 };
#define F32 GPUHAL_TYPE_F32

typedef struct layer {
    uint64_t size, window, tokens, sequences;
    int32_t ids[3];
    uint32_t first_row; /* of those that the states go back to */
    bool reads_states;  /* again, which keeps them from going straight there */
} layer;

typedef struct results {
    tensor *output, *signals, *states, *copy;
} results;

static gpuhal_view reshaped(gpuhal_view packed, uint64_t first, uint64_t n0, uint64_t n1,
                            uint64_t n2, uint64_t n3) {
    return gpuhal_view_4d(packed.buffer, packed.offset + first * sizeof(float), F32, n0, n1, n2,
                          n3);
}

static gpuhal_view random_view(fixture *f, shape dimensions) {
    return tensor_random(f, F32, dimensions, PACKED, 1)->view;
}

static gpuhal_view gathered(fixture *f, gpuhal_graph *graph, const layer *l, const tensor *table) {
    const gpuhal_view rows = graph_temporary(graph, F32, SHAPE(table->columns, l->sequences));
    GRAPH_OP(graph, gather, 0, table->view,
             tensor_of_ids(f, SHAPE(l->sequences), PACKED, l->ids)->view, rows);
    return rows;
}

static gpuhal_view some_signals(gpuhal_view all, uint64_t first, uint64_t count) {
    all.strides[1] = all.shape[0] * sizeof(float);
    all.offset += first * sizeof(float);
    all.shape[0] = count;
    return all;
}

static gpuhal_view convolve(fixture *f, gpuhal_graph *graph, const layer *l, uint64_t channels,
                            results *r) {
    const uint64_t kept = l->window - 1;
    r->signals = tensor_random(f, F32, SHAPE(kept * channels, ROWS), PACKED, 1);
    const gpuhal_view state = gathered(f, graph, l, r->signals);
    const gpuhal_view all =
        graph_temporary(graph, F32, SHAPE(kept + l->tokens, channels, l->sequences));
    const gpuhal_view output =
        graph_temporary(graph, F32, SHAPE(channels, l->tokens, l->sequences));
    const tensor *input =
        tensor_random(f, F32, SHAPE(channels, l->tokens, l->sequences), PACKED, 1);
    GRAPH_OP(graph, convert, 0, reshaped(state, 0, kept, channels, l->sequences, 1),
             some_signals(all, 0, kept));
    GRAPH_OP(graph, convert, 0, transposed_view(input, 1), some_signals(all, kept, l->tokens));
    GRAPH_OP(graph, convert, 0, some_signals(all, l->tokens, kept),
             reshaped(r->signals->view, l->first_row * kept * channels, kept, channels,
                      l->sequences, 1));
    GRAPH_OP(graph, causal_conv, all, random_view(f, SHAPE(l->window, channels)), output);
    GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_SILU, .a = output, .output = output);
    return output;
}

static gpuhal_view heads_in(gpuhal_view mixed, uint64_t first, uint64_t size, uint64_t heads) {
    gpuhal_view some = reshaped(mixed, first, size, heads, mixed.shape[1], mixed.shape[2]);
    some.strides[2] = mixed.shape[0] * sizeof(float);
    return some;
}

static const char *run_layer(fixture *f, const layer *l, uint32_t flags, results *r) {
    f->random = 1; /* for the same inputs each time */
    gpuhal_graph *graph = fixture_graph(f, flags);
    const uint64_t keys = l->size * KEY_HEADS, values = (uint64_t)HEAD_SIZE * HEADS;
    const uint64_t state = l->size * values, outputs = values * l->tokens * l->sequences;
    const gpuhal_view mixed = convolve(f, graph, l, 2 * keys + values, r);
    r->states = tensor_random(f, F32, SHAPE(state, ROWS), PACKED, 1);
    const gpuhal_view first = gathered(f, graph, l, r->states);
    gpuhal_view units[2];
    for (uint64_t i = 0; i < 2; i++) {
        units[i] = graph_temporary(graph, F32, SHAPE(l->size, KEY_HEADS, l->tokens, l->sequences));
        GRAPH_OP(graph, norm, GPUHAL_NORM_L2, 1e-6f, heads_in(mixed, i * keys, l->size, KEY_HEADS),
                 units[i]);
    }
    const shape each_head = SHAPE(HEADS, l->tokens, l->sequences);
    const gpuhal_view gates = graph_temporary(graph, F32, each_head);
    const gpuhal_view betas = graph_temporary(graph, F32, each_head);
    GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_SOFTPLUS, 0, random_view(f, each_head),
             tensor_random(f, F32, SHAPE(HEADS), PACKED, 0.1f)->view, gates);
    GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_SIGMOID, .a = random_view(f, each_head),
             .output = betas);

    const gpuhal_view both = graph_temporary(graph, F32, SHAPE(outputs + state * l->sequences));
    const gpuhal_recurrence recurrence = {
        heads_in(mixed, 2 * keys, HEAD_SIZE, HEADS),
        reshaped(both, 0, HEAD_SIZE, HEADS, l->tokens, l->sequences),
        reshaped(first, 0, l->size, HEAD_SIZE, HEADS, l->sequences),
        reshaped(both, outputs, l->size, HEAD_SIZE, HEADS, l->sequences)};
    GRAPH_OP(graph, delta_net, 0, recurrence, units[0], units[1],
             reshaped(gates, 0, 1, HEADS, l->tokens, l->sequences), betas);
    const gpuhal_view last = reshaped(both, outputs, state, l->sequences, 1, 1);
    GRAPH_OP(graph, convert, 0, last,
             reshaped(r->states->view, l->first_row * state, state, l->sequences, 1, 1));
    r->copy = tensor_random(f, F32, SHAPE(state, l->sequences), PACKED, 1);
    if (l->reads_states)
        GRAPH_OP(graph, convert, 2, last, r->copy->view);

    const shape heads = SHAPE(HEAD_SIZE, HEADS, l->tokens, l->sequences);
    const gpuhal_view normed = graph_temporary(graph, F32, heads);
    r->output = tensor_create(f, F32, heads, PACKED);
    GRAPH_OP(graph, norm, GPUHAL_NORM_RMS, 0.01f, recurrence.output, normed,
             random_view(f, SHAPE(HEAD_SIZE)));
    GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_SILU, 0, random_view(f, heads), normed,
             r->output->view);
    assert_ok(gpuhal_queue_submit(f->queue, fixture_compile(f, graph, NULL)));
    return gpuhal_graph_explain(graph);
}

static void check_layer(fixture *f, layer l) {
    begin_case("%d tokens of %d sequences, from row %d", (int)l.tokens, (int)l.sequences, l.ids[0]);
    results plain, fused;
    run_layer(f, &l, GPUHAL_GRAPH_NO_FUSION, &plain);
    const char *steps = run_layer(f, &l, 0, &fused);
    const bool is_step = l.tokens == 1 && f->info->dialect != GPUHAL_DIALECT_HOST &&
                         f->info->max_bindings >= BINDINGS;
    const int gathers = l.sequences == 1 ? !is_step : 2;
    check_steps(steps, "[conv step]", 3 + gathers + 4 * !is_step + 2 * l.reads_states);
    check_alike(fused.output, plain.output, PRECISE_BOUND);
    check_alike(fused.signals, plain.signals, PRECISE_BOUND);
    check_alike(fused.states, plain.states, PRECISE_BOUND);
    check_alike(fused.copy, plain.copy, PRECISE_BOUND);
}

static void small_cases_fuse(fixture *f) {
    check_layer(f, (layer){16, 4, 1, 1, {2}, 2});
}

static void states_move_between_rows_as_they_do_unfused(fixture *f) {
    static const layer layers[] = {
        {128, 4, 1, 1, {4}, 1},      {48, 2, 1, 1, {ROWS}, 0}, {64, 3, 1, 3, {3, 1, 2}, 1},
        {64, 4, 2, 1, {1}, 1},       {16, 4, 19, 1, {0}, 0},   {16, 3, 9, 2, {1, 0}, 0},
        {16, 4, 1, 1, {3}, 3, true},
    };
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++)
        check_layer(f, layers[i]);
}

typedef enum twist { OWN_WEIGHTS, OTHER_SILU, TOKEN_OVERWRITTEN, TWISTS } twist;

/* A convolution's step in all but one respect. */
static tensor *run_twisted(fixture *f, twist kind, uint32_t flags) {
    f->random = 1;
    gpuhal_graph *graph = fixture_graph(f, flags);
    const gpuhal_view all = graph_temporary(graph, F32, SHAPE(4, 8));
    const gpuhal_view other = graph_temporary(graph, F32, SHAPE(8, 1));
    const gpuhal_view sums = graph_temporary(graph, F32, SHAPE(12));
    const gpuhal_view token = random_view(f, SHAPE(1, 8));
    const gpuhal_view weights = random_view(f, SHAPE(4, 8));
    tensor *output = tensor_create(f, F32, SHAPE(4), PACKED);
    GRAPH_OP(graph, causal_conv, random_view(f, SHAPE(4, 8)), weights, other);
    GRAPH_OP(graph, convert, 0, random_view(f, SHAPE(3, 8)), some_signals(all, 0, 3));
    GRAPH_OP(graph, convert, 0, token, some_signals(all, 3, 1));
    if (kind == TOKEN_OVERWRITTEN)
        GRAPH_OP(graph, convert, 0, reshaped(other, 0, 1, 8, 1, 1), token);
    GRAPH_OP(graph, convert, 0, some_signals(all, 1, 3), random_view(f, SHAPE(3, 8)));
    GRAPH_OP(graph, causal_conv, all, kind == OWN_WEIGHTS ? all : weights,
             reshaped(sums, 0, 8, 1, 1, 1));
    if (kind == OTHER_SILU)
        GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_SILU, .a = other,
                 .output = reshaped(sums, 4, 8, 1, 1, 1));
    GRAPH_OP(graph, convert, 0, reshaped(sums, kind == OTHER_SILU ? 8 : 0, 4, 1, 1, 1),
             output->view);
    assert_ok(gpuhal_queue_submit(f->queue, fixture_compile(f, graph, NULL)));
    return output;
}

static void what_only_resembles_a_step_keeps_its_result(fixture *f) {
    for (twist kind = OWN_WEIGHTS; kind < TWISTS; kind++) {
        begin_case("twist %d", (int)kind);
        tensor *plain = run_twisted(f, kind, GPUHAL_GRAPH_NO_FUSION);
        check_alike(run_twisted(f, kind, 0), plain, PRECISE_BOUND);
    }
}

SWEEP(graph_recurrent, TEST(small_cases_fuse), TEST(states_move_between_rows_as_they_do_unfused),
      TEST(what_only_resembles_a_step_keeps_its_result))
