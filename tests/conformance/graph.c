/* Graphs on every device: a layer against the hand-fused one, and what is not an op. */
#include "conformance/graph_fixture.h"
#include "conformance/op_matrix.h"
#include "conformance/work.h"

#include <string.h>

enum { WIDTH = 256, HIDDEN = 512, HEAD_SIZE = 64, KV_HEADS = 2, KV_WIDTH = HEAD_SIZE * KV_HEADS };
enum { CAPACITY = 9 };

static gpuhal_weight *make_weight(fixture *f, gpuhal_type type, uint64_t columns, uint64_t rows) {
    return matrix_random(f, type, SHAPE(columns, rows), REPACKED).weight;
}

static gpuhal_view make_rows(fixture *f, uint64_t width, uint64_t rows) {
    return tensor_random(f, GPUHAL_TYPE_F32, SHAPE(width, rows), PACKED, 1)->view;
}

static llama_layer make_layer(fixture *f) {
    llama_layer l = {.q = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, WIDTH)};
    l.k = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, KV_WIDTH);
    l.v = make_weight(f, GPUHAL_TYPE_Q6_K, WIDTH, KV_WIDTH);
    l.o = make_weight(f, GPUHAL_TYPE_Q8_0, WIDTH, WIDTH);
    l.gate = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, HIDDEN);
    l.up = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, HIDDEN);
    l.down = make_weight(f, GPUHAL_TYPE_Q6_K, HIDDEN, WIDTH);
    l.norm = make_rows(f, WIDTH, 1);
    const shape cache = SHAPE(HEAD_SIZE, KV_HEADS, CAPACITY);
    l.cache.keys = tensor_random(f, GPUHAL_TYPE_F16, cache, PACKED, 1)->view;
    l.cache.values = tensor_random(f, GPUHAL_TYPE_F16, cache, PACKED, 1)->view;
    return l;
}

#define OP(name, ...) \
    assert_ok(gpuhal_op_##name(queue, GPUHAL_DESC(gpuhal_##name##_desc, __VA_ARGS__)))

static gpuhal_command_list *fuse_by_hand(fixture *f, const llama_layer *l, gpuhal_view input,
                                         gpuhal_view output) {
    const uint64_t tokens = input.shape[1];
    const gpuhal_view q = make_rows(f, WIDTH, tokens), mixed = make_rows(f, WIDTH, tokens);
    const gpuhal_view k = make_rows(f, KV_WIDTH, tokens), v = make_rows(f, KV_WIDTH, tokens);
    const gpuhal_view gated = make_rows(f, HIDDEN, tokens);
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_queue *queue = gpuhal_command_list_recorder(list);
    OP(matmul, .weight = l->q, .bias = l->q_bias, .input = input, .output = q,
       .norm_weight = l->norm, .norm_epsilon = LAYER_EPSILON,
       .also = {{l->k, k, l->k_bias}, {l->v, v, l->v_bias}});
    OP(kv_store, .flags = GPUHAL_KV_STORE_ROTATE, .cache = l->cache, .keys = layer_heads(l, k),
       .values = layer_heads(l, v), .queries = layer_heads(l, q));
    OP(attention, .cache = l->cache, .queries = layer_heads(l, q), .output = layer_heads(l, mixed));
    OP(matmul, .weight = l->o, .input = mixed, .output = output, .residual = input);
    OP(matmul, .weight = l->up, .gate = l->gate, .input = output, .output = gated,
       .norm_weight = l->norm, .norm_epsilon = LAYER_EPSILON);
    OP(matmul, .weight = l->down, .input = gated, .output = output, .residual = output);
    assert_ok(gpuhal_command_list_seal(list));
    return list;
}

static const gpuhal_timing *run_and_name(fixture *f, gpuhal_command_list *list) {
    gpuhal_timing *timings = fixture_allocate(f, gpuhal_command_list_count(list) * sizeof *timings);
    assert_ok(gpuhal_queue_profile(f->queue, list, timings));
    return timings;
}

static void check_layer(fixture *f, llama_layer l, uint64_t tokens) {
    begin_case("%d tokens, %s biases", (int)tokens, l.q_bias.buffer ? "with" : "no");
    static const int32_t positions[CAPACITY] = {1, 2, 3, -1, 4, 5, 6, 7, 8};
    l.cache.positions = tensor_of_ids(f, SHAPE(tokens), PACKED, positions)->view;
    const gpuhal_view input = make_rows(f, WIDTH, tokens);
    tensor *wanted = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(WIDTH, tokens), PACKED);
    tensor *found = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(WIDTH, tokens), PACKED);
    gpuhal_command_list *by_hand = fuse_by_hand(f, &l, input, wanted->view);
    gpuhal_graph *graph = fixture_graph(f, tokens > 1 ? GPUHAL_GRAPH_NO_BAKING : 0);
    record_plain_layer(graph, &l, input, found->view);
    gpuhal_command_list *compiled = fixture_compile(f, graph, NULL);

    assert_int_equal(gpuhal_command_list_count(compiled), gpuhal_command_list_count(by_hand));
    const gpuhal_timing *theirs = run_and_name(f, by_hand);
    const gpuhal_timing *ours = run_and_name(f, compiled);
    for (uint32_t i = 0; i < gpuhal_command_list_count(compiled); i++) {
        assert_string_equal(ours[i].kernel, theirs[i].kernel);
        assert_non_null(strstr(gpuhal_graph_explain(graph), ours[i].kernel));
    }
    assert_int_equal(gpuhal_command_list_native(compiled) != 0,
                     tokens == 1 && gpuhal_command_list_native(by_hand));
    assert_ok(gpuhal_queue_fill(f->queue, found->view.buffer, found->view.offset, 0,
                                found->count * sizeof(float)));
    assert_ok(gpuhal_queue_submit(f->queue, compiled));
    check_alike(found, wanted, PRECISE_BOUND);
}

static void a_layer_of_plain_ops_runs_the_hand_fused_kernels(fixture *f) {
    llama_layer l = make_layer(f);
    check_layer(f, l, 1);
    check_layer(f, l, CAPACITY);
    l.q_bias = make_rows(f, WIDTH, 1);
    l.k_bias = make_rows(f, KV_WIDTH, 1);
    l.v_bias = make_rows(f, KV_WIDTH, 1);
    check_layer(f, l, 1);
}

/* Words go from a staging buffer through three temporaries, and back. */
static void a_list_of_dispatches_and_copies_outlives_its_graph(fixture *f) {
    enum { WORDS = 64, SIZE = WORDS * 4 };
    gpuhal_buffer *staging = fixture_buffer(f, (uint64_t)2 * SIZE, GPUHAL_BUFFER_STAGING);
    gpuhal_graph *graph;
    assert_ok(gpuhal_graph_create(f->device, NULL, &graph));
    gpuhal_queue *queue = gpuhal_graph_recorder(graph);
    gpuhal_buffer *counter = temporary_rows(graph, 1, 1).buffer;
    gpuhal_buffer *source = temporary_rows(graph, WORDS, 1).buffer;
    gpuhal_buffer *target = temporary_rows(graph, WORDS, 2).buffer;
    const gpuhal_binding bindings[] = {{counter}, {source, .access = GPUHAL_ACCESS_READ}, {target}};
    const uint32_t count = WORDS;
    assert_ok(gpuhal_queue_fill(queue, counter, 0, 1, 4));
    assert_ok(gpuhal_queue_copy(queue, source, 0, staging, SIZE, SIZE));
    assert_ok(gpuhal_queue_dispatch(
        queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = advance_kernel(f), .global_size = {1},
                           .binding_count = GHAL_COUNT(bindings), .bindings = bindings,
                           .scalar_size = sizeof count, .scalars = &count)));
    assert_ok(append_digit(queue, append_kernel(f), (guarded){target, SIZE, SIZE}, 7));
    assert_ok(gpuhal_queue_copy(queue, staging, 0, target, SIZE, SIZE));
    gpuhal_command_list *list = fixture_compile(f, graph, NULL);
    gpuhal_graph_release(graph);

    void *mapped;
    assert_ok(gpuhal_buffer_map(staging, &mapped));
    uint32_t *words = mapped;
    for (uint32_t run = 0; run < 2; run++) {
        for (uint32_t i = 0; i < WORDS; i++)
            words[WORDS + i] = i + run;
        assert_ok(gpuhal_queue_submit(f->queue, list));
        assert_ok(gpuhal_queue_finish(f->queue));
        for (uint32_t i = 0; i < WORDS; i++)
            assert_int_equal(words[i], (i + run) * 10 + 7);
    }
}

SWEEP(graph_layer, TEST(a_layer_of_plain_ops_runs_the_hand_fused_kernels))
SUITE(graph, TEST(a_list_of_dispatches_and_copies_outlives_its_graph))
