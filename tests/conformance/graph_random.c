/* Random graphs: the parts of a transformer, with their results put in odd places and other calls
 * between them that get in fusion's way. */
#include "conformance/graph_fixture.h"
#include "conformance/graph_model.h"
#include "conformance/work.h"
#include "graph/graph.h"
#include "support/random.h"

#include <string.h>

/* Most of a fusion is the same on every device, so the host's try far more graphs. */
enum { GRAPHS = 20, HOST_GRAPHS = 600, PARTS = 3, MATRICES = 4, MOST_PLACES = 128 };
/* The first rows outside are a free-for-all, and each later one is written once at most. */
enum { SHARED_ROWS = 12 };

typedef struct maker {
    model *m;
    const matrix *matrices;
    gpuhal_kernel *advance;
    uint32_t odds; /* of each oddity: one in this many */
    uint32_t next_row;
    place written[MOST_PLACES];
    uint32_t written_count;
} maker;

static const place none;

static uint32_t below(const maker *k, uint32_t limit) {
    return (uint32_t)random_below(&k->m->f->random, limit);
}

static bool odd(const maker *k) {
    return below(k, k->odds) == 0;
}

static place outside(const maker *k, uint32_t rows) {
    place p = {below(k, 2) ? OUTSIDE : ALIAS, 0, WIDTH, rows};
    p.stride *= odd(k) ? 2 : 1;
    p.offset = below(k, 2 * (SHARED_ROWS - 2 * MOST_TOKENS)) * HEAD;
    return p;
}

/* Most often the latest, which a fusion is about to do without. */
static place earlier(const maker *k) {
    if (!k->written_count || below(k, 4) == 0)
        return outside(k, k->m->tokens);
    return k->written[k->written_count - 1 - below(k, (uint32_t)ghal_min(k->written_count, 4))];
}

static place somewhere(const maker *k) {
    const uint32_t tokens = k->m->tokens;
    if (odd(k))
        return below(k, 2) ? outside(k, tokens) : earlier(k);
    if (!odd(k))
        return (place){model_temporary(k->m, tokens), 0, WIDTH, tokens};
    /* One of two slices of each token's row. */
    const place whole = {model_temporary(k->m, 2 * tokens), 0, WIDTH, 2 * tokens};
    if (below(k, 2))
        model_fill(k->m, whole, 1);
    return (place){whole.space, below(k, 2) * WIDTH, 2 * WIDTH, tokens};
}

static void publish(maker *k, place p) {
    if (k->next_row + p.rows > OUTSIDE_ROWS)
        return;
    assert_true(model_elementwise(k->m, GPUHAL_ELEMENTWISE_SCALE, p, none,
                                  (place){OUTSIDE, k->next_row * WIDTH, WIDTH, p.rows}));
    k->next_row += p.rows;
}

static bool is_bindable(place p) {
    return p.stride == WIDTH && p.offset % WIDTH == 0;
}

static void interfere(maker *k) {
    const place a = earlier(k), b = earlier(k);
    switch (below(k, 6)) {
    case 0:
        publish(k, a);
        break;
    case 1:
        model_fill(k->m, (place){a.space, a.offset, WIDTH, 1}, 0.5f);
        break;
    case 2:
        if (a.stride == WIDTH && b.stride == WIDTH)
            model_copy(k->m, a, b);
        break;
    case 3:
        if (is_bindable(a) && is_bindable(b) && k->m->spaces[a.space] != k->m->spaces[b.space])
            model_dispatch(k->m, k->advance, a, b);
        break;
    case 4:
        model_copy_positions(k->m, 0, 1 + below(k, POSITION_SETS - 1));
        break;
    default:
        model_elementwise(k->m, GPUHAL_ELEMENTWISE_SCALE, a, none, b);
    }
}

static place note(maker *k, place output) {
    assert_true(k->written_count < MOST_PLACES);
    k->written[k->written_count++] = output;
    while (odd(k))
        interfere(k);
    return output;
}

static place norm(maker *k, place x, place weight) {
    const gpuhal_norm_kind kind = odd(k) ? GPUHAL_NORM_LAYER : GPUHAL_NORM_RMS;
    place output = somewhere(k);
    while (!model_norm(k->m, kind, x, weight, output))
        output = somewhere(k);
    return note(k, output);
}

static place combine(maker *k, gpuhal_elementwise_kind kind, place a, place b) {
    const bool swaps = kind <= GPUHAL_ELEMENTWISE_MULTIPLY && a.rows == b.rows && below(k, 2);
    place output = below(k, 3) ? somewhere(k) : a;
    while (!model_elementwise(k->m, kind, swaps ? b : a, swaps ? a : b, output))
        output = somewhere(k);
    return note(k, output);
}

static place project(maker *k, place x, bool precise) {
    const matrix *weight = &k->matrices[below(k, MATRICES)];
    precise = precise != odd(k);
    place output = somewhere(k);
    while (!model_matmul(k->m, weight, precise, x, output))
        output = somewhere(k);
    note(k, output);
    return below(k, 4) ? output : combine(k, GPUHAL_ELEMENTWISE_ADD, output, outside(k, 1));
}

static place normalise(maker *k, place x) {
    if (below(k, 2))
        x = norm(k, x, outside(k, 1));
    else {
        x = norm(k, x, none);
        x = combine(k, GPUHAL_ELEMENTWISE_MULTIPLY, x, outside(k, 1));
    }
    return below(k, 4) ? x : combine(k, GPUHAL_ELEMENTWISE_ADD, x, outside(k, 1));
}

static place feed_forward(maker *k, place x, bool precise) {
    const gpuhal_elementwise_kind kind =
        below(k, 2) ? GPUHAL_ELEMENTWISE_SILU : GPUHAL_ELEMENTWISE_GELU;
    const place gate = project(k, x, precise);
    if (below(k, 2))
        return combine(k, kind, gate, project(k, x, precise));
    const place activated = combine(k, kind, gate, none);
    return combine(k, GPUHAL_ELEMENTWISE_MULTIPLY, activated, project(k, x, precise));
}

static place slot_of(const maker *k, uint32_t space, uint32_t slot) {
    return (place){space, slot * WIDTH, SLOTS * WIDTH, k->m->tokens};
}

static place mix_experts(maker *k, place x, bool precise) {
    const uint32_t outputs = model_temporary(k->m, SLOTS * k->m->tokens);
    const uint32_t weighted = model_temporary(k->m, SLOTS * k->m->tokens);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        assert_true(model_matmul(k->m, &k->matrices[slot], precise, x, slot_of(k, outputs, slot)));
    note(k, slot_of(k, outputs, 0));
    assert_true(model_weigh(k->m, outputs, outside(k, 1), weighted));
    place sum = note(k, slot_of(k, weighted, 0));
    for (uint32_t slot = 1; slot < SLOTS; slot++)
        sum = combine(k, GPUHAL_ELEMENTWISE_ADD, sum,
                      slot_of(k, weighted, odd(k) ? below(k, SLOTS) : slot));
    return below(k, 2) ? sum : combine(k, GPUHAL_ELEMENTWISE_ADD, sum, x);
}

static uint32_t position_set(const maker *k) {
    return odd(k) ? 1 : 0;
}

static place rotate(maker *k, place x, bool neox) {
    const gpuhal_rope_style style = neox != odd(k) ? GPUHAL_ROPE_NEOX : GPUHAL_ROPE_INTERLEAVED;
    const uint32_t set = position_set(k);
    place output = below(k, 3) ? somewhere(k) : x;
    while (!model_rope(k->m, style, set, x, output))
        output = somewhere(k);
    return note(k, output);
}

static place attend(maker *k, place x, bool precise) {
    const bool neox = below(k, 2), early = below(k, 2);
    place queries = project(k, x, precise);
    queries = early ? rotate(k, queries, neox) : queries;
    const place keys = rotate(k, project(k, x, precise), neox);
    const place values = project(k, x, precise);
    if (below(k, 2)) {
        model_store(k->m, position_set(k), keys, values);
    } else {
        const bool values_first = below(k, 2);
        model_scatter(k->m, position_set(k), values_first, values_first ? values : keys);
        note(k, values);
        model_scatter(k->m, position_set(k), !values_first, values_first ? keys : values);
    }
    queries = early ? note(k, queries) : rotate(k, queries, neox);
    const uint32_t set = position_set(k);
    const uint32_t first = below(k, k->m->tokens);
    place output;
    do
        output = first ? outside(k, k->m->tokens) : somewhere(k);
    while (!model_attend(k->m, set, first, queries, output));
    return note(k, output);
}

static void make_part(maker *k) {
    const bool precise = below(k, 4);
    const place input = earlier(k);
    place x = below(k, 4) ? normalise(k, input) : input;
    x = below(k, 2) ? feed_forward(k, x, precise) : attend(k, x, precise);
    if (below(k, 3) == 0)
        x = mix_experts(k, x, precise);
    if (below(k, 2))
        x = combine(k, GPUHAL_ELEMENTWISE_ADD, project(k, x, precise), input);
    publish(k, x);
}

/* Returns a bit for each pattern that fired. */
static uint32_t try_graph(fixture *f, maker k, gpuhal_workspace *workspace, int seed) {
    begin_case("seed %d", seed);
    fixture own = *f; /* so that each graph's things go as it ends */
    own.cleanups = NULL;
    own.random = (uint64_t)seed;
    k.m = model_create(&own, seed % 2 ? 1 : MOST_TOKENS);
    k.odds = seed % 4 < 2 ? 5 : 20;
    k.next_row = SHARED_ROWS;
    for (int i = 0; i < PARTS; i++)
        make_part(&k);
    model_check(k.m, workspace);
    uint32_t fired[MODEL_GRAPHS] = {0};
    for (int g = 0; g < MODEL_GRAPHS; g++)
        for (size_t i = 0; i < k.m->graphs[g]->node_count; i++)
            fired[g] |= k.m->graphs[g]->nodes[i]->patterns;
    assert_int_equal(fired[1], 0);
    fixture_clean_up(&own);
    return fired[0];
}

/* See graph_experts.c, graph_heads.c and graph_recurrent.c. */
static bool has_own_suite(const char *pattern) {
    static const char *const words[] = {"route", "expert", "heads", "step", "states", "gated"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strstr(pattern, words[i]))
            return true;
    return false;
}

static void fused_and_unfused_graphs_keep_the_ops_bounds(fixture *f) {
    matrix matrices[MATRICES];
    for (int i = 0; i < MATRICES; i++) {
        float *values = fixture_allocate(f, sizeof(float) * WIDTH * WIDTH);
        for (int j = 0; j < WIDTH * WIDTH; j++)
            values[j] = random_normal(&f->random) / 8;
        matrices[i] = matrix_quantised(f, i % 2 ? GPUHAL_TYPE_Q8_0 : GPUHAL_TYPE_F16,
                                       SHAPE(WIDTH, WIDTH), REPACKED, values);
    }
    const maker k = {.matrices = matrices, .advance = advance_kernel(f)};
    gpuhal_workspace *workspace = fixture_workspace(f);
    uint32_t fired = 0;
    for (int seed = 0; seed < (f->info->dialect == GPUHAL_DIALECT_HOST ? HOST_GRAPHS : GRAPHS);
         seed++)
        fired |= try_graph(f, k, workspace, seed);
    for (uint32_t i = 0; ghal_pattern_name(i); i++)
        if (!(fired >> i & 1) && !has_own_suite(ghal_pattern_name(i)))
            fail_msg("no graph was fused by \"%s\"", ghal_pattern_name(i));
}

SWEEP(graph_random, TEST(fused_and_unfused_graphs_keep_the_ops_bounds))
