/* A token's heads on their way to a cache, as ggml builds it. Fused, it must give what it gives
 * unfused. */
#include "conformance/graph_fixture.h"

#include <string.h>

enum { HEADS = 6, KV_HEADS = 2, CELLS = 300, BINDINGS = 12 };

typedef struct variant {
    gpuhal_type cache;
    uint32_t size;
    uint64_t tokens;
    uint32_t dimensions;
    bool has_norms, has_yarn, has_sections, is_transformed, is_interleaved;
} variant;

typedef struct layer {
    variant v;
    const tensor *queries, *keys, *values, *gains[2], *positions, *factors, *cells[2];
} layer;

typedef struct results {
    tensor *queries, *tables[2];
} results;

static gpuhal_view as_rows(gpuhal_view packed, uint64_t length) {
    const uint64_t count = packed.shape[0] * packed.shape[1] * packed.shape[2];
    return gpuhal_view_2d(packed.buffer, packed.offset, packed.type, length, count / length);
}

static gpuhal_view like(gpuhal_graph *graph, gpuhal_view heads) {
    return graph_temporary(graph, GPUHAL_TYPE_F32,
                           SHAPE(heads.shape[0], heads.shape[1], heads.shape[2]));
}

static void turn(gpuhal_graph *graph, const layer *l, gpuhal_view heads, const tensor *gains,
                 gpuhal_view output) {
    const variant *v = &l->v;
    if (v->has_norms) {
        const gpuhal_view given = heads;
        heads = like(graph, given);
        GRAPH_OP(graph, norm, .epsilon = 0.01f, .input = given, .output = heads,
                 .weight = gains->view);
    }
    const gpuhal_view turned = v->is_transformed ? like(graph, heads) : output;
    gpuhal_rope_desc desc = {sizeof desc,
                             {v->is_interleaved ? GPUHAL_ROPE_INTERLEAVED : GPUHAL_ROPE_NEOX,
                              v->dimensions, 5000, 0.25f, l->factors->view},
                             heads,
                             turned,
                             l->positions->view};
    if (v->has_yarn)
        desc.yarn = (gpuhal_yarn){1, 3, 9, 1.2f};
    for (uint32_t i = 0; v->has_sections && i < 3; i++)
        desc.sections[i] = 5 + i;
    assert_ok(gpuhal_op_rope(gpuhal_graph_recorder(graph), &desc));
    if (v->is_transformed)
        GRAPH_OP(graph, hadamard, as_rows(turned, v->size), as_rows(output, v->size));
}

static const char *run_layer(fixture *f, const layer *l, uint32_t flags, results *r) {
    const variant *v = &l->v;
    gpuhal_graph *graph = fixture_graph(f, flags);
    r->queries = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(v->size, HEADS, v->tokens), PACKED);
    gpuhal_view stored[] = {like(graph, l->keys->view), l->values->view};
    turn(graph, l, l->queries->view, l->gains[0], r->queries->view);
    turn(graph, l, l->keys->view, l->gains[1], stored[0]);
    if (v->is_transformed) {
        stored[1] = like(graph, stored[1]);
        GRAPH_OP(graph, hadamard, as_rows(l->values->view, 32), as_rows(stored[1], 32));
    }
    for (int i = 0; i < 2; i++) {
        const gpuhal_view table =
            tensor_create(f, v->cache, SHAPE(v->size * KV_HEADS, CELLS), PACKED)->view;
        r->tables[i] = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(v->size * KV_HEADS, CELLS), PACKED);
        const uint64_t size = table.shape[0] * CELLS /
                              gpuhal_type_get_info(v->cache)->block_weights *
                              gpuhal_type_get_info(v->cache)->block_bytes;
        assert_ok(gpuhal_queue_fill(f->queue, table.buffer, table.offset, 0, size));
        GRAPH_OP(graph, scatter, as_rows(stored[i], v->size * KV_HEADS), l->cells[i]->view, table);
        GRAPH_OP(graph, convert, 0, table, r->tables[i]->view);
    }
    assert_ok(gpuhal_queue_submit(f->queue, fixture_compile(f, graph, NULL)));
    return gpuhal_graph_explain(graph);
}

/* The second token's is outside the cache. */
static tensor *make_cells(fixture *f, const variant *v, int first) {
    const bool is_wide = !v->is_interleaved;
    tensor *cells =
        tensor_create(f, is_wide ? GPUHAL_TYPE_I64 : GPUHAL_TYPE_I32, SHAPE(v->tokens), PACKED);
    for (uint64_t i = 0; i < v->tokens; i++)
        tensor_set(cells, i, i != 1 ? (double)((first + i * 7) % CELLS) : is_wide ? 0x1p32 : CELLS);
    tensor_upload(cells);
    return cells;
}

static void check_variant(fixture *f, variant v) {
    begin_case("%s, heads of %d, %d tokens", gpuhal_type_get_info(v.cache)->name, (int)v.size,
               (int)v.tokens);
    const gpuhal_type type = GPUHAL_TYPE_F32;
    tensor *positions =
        tensor_create(f, GPUHAL_TYPE_I32, SHAPE(v.tokens, v.has_sections ? 4 : 1), PACKED);
    tensor *factors = tensor_create(f, type, SHAPE(v.dimensions / 2), PACKED);
    for (uint64_t i = 0; i < positions->count; i++)
        tensor_set(positions, i, (double)(i * 37 + 11));
    for (uint64_t i = 0; i < factors->count; i++)
        tensor_set(factors, i, (double)(1 + i % 3));
    tensor_upload(positions);
    tensor_upload(factors);
    const layer l = {v,
                     tensor_random(f, type, SHAPE(v.size, HEADS, v.tokens), SWAPPED, 2),
                     tensor_random(f, type, SHAPE(v.size, KV_HEADS, v.tokens), PACKED, 2),
                     tensor_random(f, type, SHAPE(v.size, KV_HEADS, v.tokens), PACKED, 2),
                     {tensor_random(f, type, SHAPE(v.size), PACKED, 1),
                      tensor_random(f, type, SHAPE(v.size), PACKED, 1)},
                     positions,
                     factors,
                     {make_cells(f, &v, 3), make_cells(f, &v, 8)}};
    results plain, fused;
    run_layer(f, &l, GPUHAL_GRAPH_NO_FUSION, &plain);
    const char *steps = run_layer(f, &l, 0, &fused);
    if (f->info->max_bindings >= BINDINGS)
        check_steps(steps, "[heads]", 3);
    check_alike(fused.queries, plain.queries, PRECISE_BOUND);
    /* A last bit may send a rare element to the next code. */
    for (int i = 0; i < 2; i++)
        check_alike(fused.tables[i], plain.tables[i],
                    v.cache == type ? PRECISE_BOUND : ATTENTION_BOUND);
}

static void small_cases_fuse(fixture *f) {
    check_variant(f, (variant){GPUHAL_TYPE_F16, 64, 1, 64, .has_norms = true});
    check_variant(f, (variant){GPUHAL_TYPE_Q8_0, 64, 3, 64, .is_transformed = true});
}

static void each_kind_of_head_fuses_without_changing_the_result(fixture *f) {
    static const variant variants[] = {
        {GPUHAL_TYPE_F32, 256, 3, 64, .has_norms = true, .has_sections = true},
        {GPUHAL_TYPE_F16, 64, 5, 64, .has_yarn = true},
        {GPUHAL_TYPE_BF16, 80, 3, 32, .has_norms = true, .is_interleaved = true},
        {GPUHAL_TYPE_F32, 128, 250, 128, true, true, .is_transformed = true},
        {GPUHAL_TYPE_Q4_0, 96, 3, 96, .is_interleaved = true},
    };
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
        check_variant(f, variants[i]);
}

/* The values' rope is then the nearest that turns as the keys' does. */
static tensor *store_turned_values(fixture *f, uint32_t flags) {
    f->random = 1;
    gpuhal_graph *graph = fixture_graph(f, flags);
    const gpuhal_view positions = tensor_of_ids(f, SHAPE(1), PACKED, (int32_t[]){5})->view;
    const gpuhal_view cells = tensor_of_ids(f, SHAPE(1), PACKED, (int32_t[]){0})->view;
    gpuhal_view stored[2];
    for (int i = 0; i < 2; i++) {
        const gpuhal_view head =
            tensor_random(f, GPUHAL_TYPE_F32, SHAPE(64, 1, 1), PACKED, 1)->view;
        const gpuhal_view turned = like(graph, head);
        stored[i] = as_rows(like(graph, head), 64);
        GRAPH_OP(graph, rope, .input = head, .output = turned, .positions = positions);
        GRAPH_OP(graph, hadamard, as_rows(turned, 64), stored[i]);
    }
    tensor *table = NULL;
    for (int i = 0; i < 2; i++) {
        table = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(64, 2), PACKED, 1);
        GRAPH_OP(graph, scatter, stored[i], cells, table->view);
    }
    assert_ok(gpuhal_queue_submit(f->queue, fixture_compile(f, graph, NULL)));
    assert_non_null(strstr(gpuhal_graph_explain(graph), "4 scatter"));
    assert_non_null(strstr(gpuhal_graph_explain(graph), "5 scatter"));
    return table;
}

static void turned_values_are_not_taken_for_queries(fixture *f) {
    tensor *plain = store_turned_values(f, GPUHAL_GRAPH_NO_FUSION);
    check_alike(store_turned_values(f, 0), plain, PRECISE_BOUND);
}

typedef enum gating { PLAIN, REPEATED, SPREAD, SCALED, OVERWRITTEN, GATINGS } gating;

/* Each head is followed by its gates, as in Qwen3.5. */
static tensor *gate_heads(fixture *f, gating kind, uint32_t flags, const char **steps) {
    enum { SIZE = 8, WIDTH = SIZE * HEADS, TOKENS = 3 };
    f->random = 1;
    const gpuhal_type type = GPUHAL_TYPE_F32;
    gpuhal_graph *graph = fixture_graph(f, flags);
    const gpuhal_view both =
        tensor_random(f, type, SHAPE(2 * SIZE, HEADS, TOKENS), PACKED, 2)->view;
    const tensor *heads =
        tensor_random(f, type, SHAPE(WIDTH, kind == REPEATED ? 1 : TOKENS), PACKED, 1);
    tensor *output = tensor_create(f, type, SHAPE(WIDTH, TOKENS), kind == SPREAD ? PADDED : PACKED);
    gpuhal_view gates = both;
    gates.strides[1] = sizeof(float) * 2 * SIZE;
    gates.strides[2] = gates.strides[1] * HEADS;
    gates.shape[0] = SIZE;
    gates.offset += sizeof(float) * SIZE;
    const gpuhal_view copy = like(graph, gates);
    GRAPH_OP(graph, convert, .scale = kind == SCALED ? 2 : 1, .input = gates, .output = copy);
    if (kind == OVERWRITTEN)
        GRAPH_OP(graph, elementwise, .kind = GPUHAL_ELEMENTWISE_ADD, .a = both, .b = both,
                 .output = both);
    GRAPH_OP(graph, elementwise, .kind = GPUHAL_ELEMENTWISE_SIGMOID,
             .a = gpuhal_view_2d(copy.buffer, copy.offset, type, WIDTH, TOKENS), .b = heads->view,
             .output = output->view);
    assert_ok(gpuhal_queue_submit(f->queue, fixture_compile(f, graph, NULL)));
    *steps = gpuhal_graph_explain(graph);
    return output;
}

static void gates_are_read_where_they_lie(fixture *f) {
    for (gating kind = PLAIN; kind < GATINGS; kind++) {
        begin_case("gating %d", kind);
        const char *steps;
        tensor *plain = gate_heads(f, kind, GPUHAL_GRAPH_NO_FUSION, &steps);
        check_alike(gate_heads(f, kind, 0, &steps), plain, PRECISE_BOUND);
        assert_int_equal(strstr(steps, "[gated heads]") != NULL,
                         kind == PLAIN || kind == OVERWRITTEN);
    }
}

SWEEP(graph_heads, TEST(small_cases_fuse), TEST(gates_are_read_where_they_lie),
      TEST(turned_values_are_not_taken_for_queries),
      TEST(each_kind_of_head_fuses_without_changing_the_result))
