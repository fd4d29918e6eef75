/* A whole small model, decoded greedily with no help from the host: directly, and from a list. */
#include "conformance/op_matrix.h"
#include "conformance/work.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 256, HIDDEN = 512, HEAD_SIZE = 64, KV_HEADS = 2, VOCABULARY = 101 };
enum { KV_WIDTH = HEAD_SIZE * KV_HEADS, STEPS = 40, ARENA_SIZE = 16 << 10 };

typedef struct model {
    gpuhal_weight *embedding, *q, *k, *v, *o, *gate, *up, *down;
    gpuhal_view norm, x, queries, keys, values, mixed, hidden;
    tensor *key_cache, *value_cache, *position, *token, *logits, *history;
    gpuhal_kernel *advance;
} model;

static gpuhal_weight *make_weight(fixture *f, gpuhal_type type, uint64_t columns, uint64_t rows) {
    return matrix_random(f, type, SHAPE(columns, rows), REPACKED).weight;
}

/* The activations share one buffer, as an engine's do, at offsets that no device binds. */
static gpuhal_view carve(gpuhal_view *last, uint64_t width) {
    *last = gpuhal_view_2d(last->buffer, last->offset + last->shape[0] * sizeof(float) + 16,
                           GPUHAL_TYPE_F32, width, 1);
    return *last;
}

static model make_model(fixture *f) {
    model m = {
        .embedding = make_weight(f, GPUHAL_TYPE_Q6_K, WIDTH, VOCABULARY),
        .advance = advance_kernel(f),
    };
    m.q = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, WIDTH);
    m.k = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, KV_WIDTH);
    m.v = make_weight(f, GPUHAL_TYPE_Q6_K, WIDTH, KV_WIDTH);
    m.o = make_weight(f, GPUHAL_TYPE_Q8_0, WIDTH, WIDTH);
    m.gate = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, HIDDEN);
    m.up = make_weight(f, GPUHAL_TYPE_Q4_K, WIDTH, HIDDEN);
    m.down = make_weight(f, GPUHAL_TYPE_Q6_K, HIDDEN, WIDTH);
    m.norm = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(WIDTH), PACKED, 1)->view;
    gpuhal_view arena = {fixture_buffer(f, ARENA_SIZE, 0)};
    m.x = carve(&arena, WIDTH);
    m.queries = carve(&arena, WIDTH);
    m.keys = carve(&arena, KV_WIDTH);
    m.values = carve(&arena, KV_WIDTH);
    m.mixed = carve(&arena, WIDTH);
    m.hidden = carve(&arena, HIDDEN);
    m.key_cache = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(HEAD_SIZE, KV_HEADS, STEPS, 1), PACKED);
    m.value_cache = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(HEAD_SIZE, KV_HEADS, STEPS, 1), PACKED);
    m.position = tensor_of_ids(f, SHAPE(1), PACKED, &(int32_t){0});
    m.token = tensor_of_ids(f, SHAPE(1), PACKED, &(int32_t){17});
    m.logits = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(VOCABULARY, 1), PACKED);
    m.history = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(VOCABULARY, STEPS), PACKED);
    return m;
}

static gpuhal_view as_heads(gpuhal_view flat) {
    return gpuhal_view_3d(flat.buffer, flat.offset, GPUHAL_TYPE_F32, HEAD_SIZE,
                          flat.shape[0] / HEAD_SIZE, 1);
}

#define OP(name, ...) \
    assert_ok(gpuhal_op_##name(queue, GPUHAL_DESC(gpuhal_##name##_desc, __VA_ARGS__)))

static void queue_step(gpuhal_queue *queue, const model *m) {
    gpuhal_kv_cache cache = {m->key_cache->view, m->value_cache->view, m->position->view};
    OP(embed, .table = m->embedding, .ids = m->token->view, .output = m->x);
    OP(matmul, .weight = m->q, .input = m->x, .output = m->queries, .norm_weight = m->norm,
       .norm_epsilon = 1e-5f, .also = {{m->k, m->keys}, {m->v, m->values}});
    OP(kv_store, .flags = GPUHAL_KV_STORE_ROTATE, .cache = cache, .keys = as_heads(m->keys),
       .values = as_heads(m->values), .queries = as_heads(m->queries));
    OP(attention, .cache = cache, .queries = as_heads(m->queries), .output = as_heads(m->mixed));
    OP(matmul, .weight = m->o, .input = m->mixed, .output = m->x, .residual = m->x);
    OP(matmul, .weight = m->up, .gate = m->gate, .input = m->x, .output = m->hidden,
       .norm_weight = m->norm, .norm_epsilon = 1e-5f);
    OP(matmul, .weight = m->down, .input = m->hidden, .output = m->mixed);
    OP(elementwise, .kind = GPUHAL_ELEMENTWISE_ADD, .a = m->x, .b = m->mixed, .output = m->x);
    OP(norm, .epsilon = 1e-5f, .input = m->x, .output = m->x, .weight = m->norm);
    OP(matmul, .weight = m->embedding, .input = m->x, .output = m->logits->view);
    OP(argmax, .input = m->logits->view, .ids = m->token->view);

    const uint32_t count = VOCABULARY;
    const gpuhal_binding bindings[] = {
        {m->position->view.buffer, m->position->view.offset},
        {m->logits->view.buffer, m->logits->view.offset, .access = GPUHAL_ACCESS_READ},
        {m->history->view.buffer, m->history->view.offset},
    };
    assert_ok(gpuhal_queue_dispatch(
        queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = m->advance, .global_size = {1},
                           .binding_count = GHAL_COUNT(bindings), .bindings = bindings,
                           .scalar_size = sizeof count, .scalars = &count)));
}

static gpuhal_command_list *record_step(fixture *f, const model *m) {
    gpuhal_command_list *list = fixture_list(f);
    queue_step(gpuhal_command_list_recorder(list), m);
    assert_ok(gpuhal_command_list_seal(list));
    return list;
}

/* The images of these tensors are never refreshed, so they hold the starting state. */
static void rewind_model(const model *m) {
    const tensor *state[] = {m->key_cache, m->value_cache, m->position, m->token, m->history};
    for (size_t i = 0; i < GHAL_COUNT(state); i++)
        tensor_upload(state[i]);
}

/* Runs each step by itself, and expects the history that this leaves. */
static void expect_direct_steps(fixture *f, const model *m) {
    for (int step = 0; step < STEPS; step++) {
        queue_step(f->queue, m);
        assert_ok(gpuhal_queue_finish(f->queue));
    }
    const gpuhal_view *view = &m->history->view;
    const float *logits =
        buffer_download(f, view->buffer, view->offset, m->history->count * sizeof *logits);
    for (uint64_t i = 0; i < m->history->count; i++) {
        assert_true(isfinite(logits[i]));
        m->history->expected[i] = logits[i];
    }
    for (size_t step = 1; step < STEPS; step++)
        assert_memory_not_equal(logits + step * VOCABULARY, logits, VOCABULARY * sizeof *logits);
    rewind_model(m);
}

static void a_replayed_list_equals_direct_dispatch(fixture *f) {
    begin_case("all submissions in flight; a row is a position");
    model m = make_model(f);
    gpuhal_command_list *list = record_step(f, &m);
    expect_direct_steps(f, &m);
    for (int step = 0; step < STEPS; step++)
        assert_ok(gpuhal_queue_submit(f->queue, list));
    tensor_check_exact(m.history);
}

static void lists_and_direct_ops_mix_across_queues(fixture *f) {
    begin_case("two queues ordered by an event; a row is a position");
    model m = make_model(f);
    gpuhal_command_list *list = record_step(f, &m);
    expect_direct_steps(f, &m);
    gpuhal_queue *queues[] = {fixture_queue(f), f->queue};
    gpuhal_event *done = fixture_event(f, 0);
    for (int step = 0; step < STEPS; step++) {
        gpuhal_queue *queue = queues[step / 4 % 2];
        if (step > 0 && step % 4 == 0) {
            assert_ok(gpuhal_queue_record(queues[1 - step / 4 % 2], done));
            assert_ok(gpuhal_queue_wait(queue, done));
        }
        if (step % 3)
            assert_ok(gpuhal_queue_submit(queue, list));
        else
            queue_step(queue, &m);
    }
    tensor_check_exact(m.history);
}

static bool has_op(const gpuhal_timing *timings, uint32_t count, const char *op) {
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(timings[i].op, op) == 0)
            return true;
    return false;
}

static void a_profile_runs_the_list_and_names_each_op(fixture *f) {
    static const char *const ops[] = {"embed",       "matmul", "kv_store", "attention",
                                      "elementwise", "norm",   "argmax",   "dispatch"};
    begin_case("one profiled step, then submissions");
    model m = make_model(f);
    gpuhal_command_list *list = record_step(f, &m);
    expect_direct_steps(f, &m);
    uint32_t count = gpuhal_command_list_count(list);
    gpuhal_timing *timings = fixture_allocate(f, count * sizeof *timings);
    assert_ok(gpuhal_queue_profile(f->queue, list, timings));
    for (size_t i = 0; i < GHAL_COUNT(ops); i++)
        if (!has_op(timings, count, ops[i]))
            fail_case("no command belongs to %s", ops[i]);
    for (uint32_t i = 0; i < count; i++)
        assert_true(isfinite(timings[i].seconds) && timings[i].seconds >= 0);
    assert_string_equal(timings[count - 1].kernel, "advance");

    char kernels[256];
    assert_ok(gpuhal_op_explain(
        f->device, GPUHAL_OP_EMBED,
        GPUHAL_DESC(gpuhal_embed_desc, .table = m.embedding, .ids = m.token->view, .output = m.x),
        kernels, sizeof kernels));
    assert_string_equal(timings[0].kernel, kernels);

    for (int step = 1; step < STEPS; step++)
        assert_ok(gpuhal_queue_submit(f->queue, list));
    tensor_check_exact(m.history);
}

SUITE(op_layer, TEST(a_replayed_list_equals_direct_dispatch),
      TEST(lists_and_direct_ops_mix_across_queues), TEST(a_profile_runs_the_list_and_names_each_op))
