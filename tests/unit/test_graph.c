/* What a graph refuses, explains and costs, on the mock. The conformance suite checks results. */
#include "graph/graph.h"
#include "support/graph_layer.h"
#include "support/mock_rig.h"

#include <string.h>

enum { WIDTH = 32, ROW = WIDTH * 4, BUFFER_LIMIT = 4096, BINDING_LIMIT = 2048 };

static struct {
    mock_rig rig;
    gpuhal_graph *graph;
    gpuhal_queue *recorder;
    gpuhal_weight *twice; /* doubles its input */
    gpuhal_command_list *list;
} s;

static void start_graph(void) {
    gpuhal_graph_release(s.graph);
    assert_ok(gpuhal_graph_create(s.rig.device, NULL, &s.graph));
    s.recorder = gpuhal_graph_recorder(s.graph);
}

static int set_up(void **state) {
    (void)state;
    memset(&s, 0, sizeof s);
    assert_ok(rig_open(
        &s.rig, RIG_DEVICE(.max_buffer_size = BUFFER_LIMIT, .max_binding_size = BINDING_LIMIT)));
    float matrix[WIDTH][WIDTH] = {{0}};
    for (int i = 0; i < WIDTH; i++)
        matrix[i][i] = 2;
    assert_ok(gpuhal_weight_create(
        s.rig.device,
        GPUHAL_DESC(gpuhal_weight_desc, .rank = 2, .shape = {WIDTH, WIDTH}, .data = matrix),
        &s.twice));
    assert_ok(gpuhal_queue_fill(s.rig.queue, s.rig.buffer, 0, 0x3f800000, RIG_BUFFER_SIZE));
    start_graph();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    gpuhal_command_list_release(s.list);
    gpuhal_graph_release(s.graph);
    gpuhal_weight_release(s.twice);
    rig_close(&s.rig);
    return 0;
}

/* Of the rig's buffer, which starts as ones. */
static gpuhal_view row(uint64_t index) {
    return gpuhal_view_2d(s.rig.buffer, index * ROW, GPUHAL_TYPE_F32, WIDTH, 1);
}

static gpuhal_view rows_of(gpuhal_view whole, uint64_t first, uint64_t count) {
    return gpuhal_view_2d(whole.buffer, first * ROW, GPUHAL_TYPE_F32, WIDTH, count);
}

static gpuhal_view temporary(void) {
    return temporary_rows(s.graph, WIDTH, 1);
}

static gpuhal_status add_on(gpuhal_queue *queue, gpuhal_view a, gpuhal_view b, gpuhal_view sum) {
    return gpuhal_op_elementwise(
        queue, GPUHAL_DESC(gpuhal_elementwise_desc, .a = a, .b = b, .output = sum));
}

static gpuhal_status add(gpuhal_view a, gpuhal_view b, gpuhal_view sum) {
    return add_on(s.recorder, a, b, sum);
}

static gpuhal_status twice(gpuhal_view input, gpuhal_view output) {
    return TRY_GRAPH_OP(s.graph, matmul, .weight = s.twice, .input = input, .output = output);
}

static void compile(gpuhal_workspace *workspace) {
    gpuhal_command_list_release(s.list);
    assert_ok(gpuhal_graph_compile(s.graph, workspace, &s.list));
}

static void assert_holds(gpuhal_queue *queue, gpuhal_view view, float value) {
    float found[WIDTH];
    assert_ok(gpuhal_queue_read(queue, found, view.buffer, view.offset, ROW));
    assert_ok(gpuhal_queue_finish(queue));
    for (int i = 0; i < WIDTH; i++)
        assert_true(found[i] == value);
}

static void run_and_expect(gpuhal_view view, float value) {
    assert_ok(gpuhal_queue_submit(s.rig.queue, s.list));
    assert_holds(s.rig.queue, view, value);
}

/* The explanation, without the kernels. */
static void assert_steps(const char *expected) {
    char text[512], *end = text;
    compile(NULL);
    for (const char *at = gpuhal_graph_explain(s.graph); *at; at++) {
        at += *at == ':' ? strcspn(at, "\n") : 0;
        *end++ = *at;
    }
    *end = '\0';
    assert_string_equal(text, expected);
}

static void a_wrong_call_is_refused_by_name_and_records_nothing(void **state) {
    (void)state;
    const gpuhal_view t = temporary();
    assert_invalid(twice(row(0), temporary_rows(s.graph, WIDTH, 2)), "matmul: output has shape");
    assert_invalid(twice(row(0), rows_of(t, 1, 1)), "matmul: output, 128 bytes at 128, is past");
    assert_invalid(gpuhal_op_norm(s.recorder, NULL), "norm: desc is NULL");
    assert_invalid(add(row(0), (gpuhal_view){0}, t), "elementwise: b has no buffer");
    assert_invalid(gpuhal_queue_fill(s.recorder, t.buffer, 0, 0, ROW + 4), "past the end");
    assert_invalid(twice(t, row(1)), "matmul: input reads a temporary where nothing has written");
    assert_invalid(gpuhal_queue_write(s.recorder, t.buffer, 0, "word", 4), "recorder");
    assert_invalid(gpuhal_queue_finish(s.recorder), "recorder");

    const gpuhal_view wide = temporary_rows(s.graph, BINDING_LIMIT / 4 + 1, 1);
    assert_ok(gpuhal_queue_fill(s.recorder, wide.buffer, 0, 0, BINDING_LIMIT + 4));
    assert_fails(add(wide, wide, wide), GPUHAL_ERROR_LIMIT, "elementwise: a needs a binding of");
    assert_ok(twice(rows_of(t, 0, 0), temporary_rows(s.graph, WIDTH, 0)));
    assert_steps("0 fill\n");

    gpuhal_view late;
    assert_invalid(twice(row(0), row(1)), "matmul: the graph's recording has ended");
    assert_invalid(gpuhal_queue_fill(s.recorder, s.rig.buffer, 0, 0, 4), "recording has ended");
    assert_invalid(gpuhal_graph_temporary(s.graph, t.type, t.rank, t.shape, &late), "has ended");
}

static void wrong_arguments_are_refused(void **state) {
    (void)state;
    gpuhal_view view;
    gpuhal_graph *graph;
    const uint64_t huge[] = {UINT64_C(1) << 40, UINT64_C(1) << 40, 1, 1, 1};
    assert_invalid(gpuhal_graph_create(NULL, NULL, &graph), "device is NULL");
    assert_invalid(
        gpuhal_graph_create(s.rig.device, GPUHAL_DESC(gpuhal_graph_desc, .flags = 4), &graph),
        "unknown flags");
    assert_invalid(gpuhal_graph_temporary(s.graph, GPUHAL_TYPE_F32, 0, huge, &view), "rank is 0");
    assert_invalid(gpuhal_graph_temporary(s.graph, GPUHAL_TYPE_F32, 5, huge, &view), "rank is 5");
    assert_invalid(gpuhal_graph_temporary(s.graph, GPUHAL_TYPE_F32, 1, NULL, &view), "shape");
    assert_invalid(gpuhal_graph_temporary(s.graph, (gpuhal_type)999, 1, huge, &view), "type id");
    assert_invalid(gpuhal_graph_temporary(s.graph, GPUHAL_TYPE_Q8_0, 1, huge + 2, &view), "blocks");
    assert_fails(gpuhal_graph_temporary(s.graph, GPUHAL_TYPE_F32, 2, huge, &view),
                 GPUHAL_ERROR_LIMIT, "limit of 4096 bytes");
    assert_null(view.buffer);
    assert_invalid(gpuhal_graph_compile(NULL, NULL, &s.list), "graph is NULL");
    assert_invalid(gpuhal_graph_measure(s.graph, NULL), "size is NULL");
    assert_string_equal(gpuhal_graph_explain(s.graph), "");

    mock_rig other = {0};
    gpuhal_workspace *workspace;
    assert_ok(rig_open(&other, NULL));
    assert_ok(gpuhal_workspace_create(other.device, &workspace));
    assert_invalid(gpuhal_graph_compile(s.graph, workspace, &s.list), "on another device");
    gpuhal_workspace_release(workspace);
    rig_close(&other);
    assert_steps("");
}

static void a_temporary_is_refused_outside_its_graph(void **state) {
    (void)state;
    const gpuhal_view t = temporary();
    gpuhal_graph *other;
    gpuhal_weight *weight;
    assert_ok(twice(row(0), t));
    assert_ok(gpuhal_graph_create(s.rig.device, NULL, &other));
    assert_ok(gpuhal_command_list_create(s.rig.device, &s.list));
    gpuhal_queue *queues[] = {s.rig.queue, gpuhal_command_list_recorder(s.list),
                              gpuhal_graph_recorder(other)};
    for (int i = 0; i < 3; i++) {
        assert_invalid(add_on(queues[i], row(0), t, row(1)),
                       "elementwise: b is a temporary, used outside its graph");
        assert_invalid(gpuhal_queue_fill(queues[i], t.buffer, 0, 0, 4), "outside its graph");
        assert_invalid(gpuhal_queue_copy(queues[i], s.rig.buffer, 0, t.buffer, 0, 4), "outside");
        assert_invalid(
            gpuhal_queue_dispatch(queues[i], GPUHAL_DESC(gpuhal_dispatch_desc, .binding_count = 1,
                                                         .kernel = s.rig.kernel, .global_size = {1},
                                                         .bindings = &(gpuhal_binding){t.buffer})),
            "outside its graph");
    }
    gpuhal_graph_release(other);
    assert_invalid(gpuhal_queue_read(s.rig.queue, &(float){0}, t.buffer, 0, 4), "outside");
    assert_invalid(
        gpuhal_queue_copy_across(s.rig.queue, s.rig.buffer, 0, s.rig.queue, t.buffer, 0, 4),
        "outside its graph");
    assert_invalid(gpuhal_weight_create(s.rig.device,
                                        GPUHAL_DESC(gpuhal_weight_desc, .rank = 1, .shape = {WIDTH},
                                                    .buffer = t.buffer),
                                        &weight),
                   "temporary");
    assert_invalid(gpuhal_buffer_map(t.buffer, &(void *){0}), "mapped");
    assert_int_equal(gpuhal_buffer_native(t.buffer), 0);

    gpuhal_buffer_retain(t.buffer);
    start_graph();
    assert_invalid(twice(row(0), t), "output is a temporary, used outside its graph");
    gpuhal_buffer_release(t.buffer);
}

static void only_what_was_written_may_be_read(void **state) {
    (void)state;
    enum { ROWS = 24 };
    const gpuhal_view t = temporary_rows(s.graph, WIDTH, ROWS);
    assert_ok(twice(row(0), rows_of(t, 0, 1)));
    assert_ok(twice(row(0), rows_of(t, 2, 1)));
    gpuhal_view gapped = rows_of(t, 0, 2);
    gapped.strides[1] = (uint64_t)2 * ROW;
    assert_ok(twice(gapped, rows_of(row(0), 0, 2)));
    assert_invalid(twice(rows_of(t, 0, 3), rows_of(row(0), 0, 3)), "nothing has written");
    assert_invalid(twice(rows_of(t, 1, 1), row(0)), "nothing has written");
    assert_invalid(gpuhal_queue_copy(s.recorder, s.rig.buffer, 0, t.buffer, 0, ROW + 4),
                   "the copy's source reads a temporary");
    gpuhal_binding binding = {t.buffer, 1024, ROW, GPUHAL_ACCESS_READ};
    assert_invalid(
        gpuhal_queue_dispatch(s.recorder, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = s.rig.kernel,
                                                      .global_size = {1}, .binding_count = 1,
                                                      .bindings = &binding)),
        "binding 0 of increment: it reads a temporary");
    /* More ranges than are kept apart. */
    for (uint64_t i = ROWS - 2; i > 2; i -= 2)
        assert_ok(twice(row(0), rows_of(t, i, 1)));
    for (uint64_t i = 0; i < ROWS; i += 2)
        assert_ok(twice(rows_of(t, i, 1), row(1)));
    assert_invalid(twice(rows_of(t, ROWS - 1, 1), row(1)), "nothing has written");
}

static void it_explains_what_it_fused(void **state) {
    (void)state;
    const gpuhal_view x = temporary(), y = temporary();
    GRAPH_OP(s.graph, norm, .input = row(0), .weight = row(1), .output = x);
    assert_ok(gpuhal_queue_fill(s.recorder, s.rig.buffer, row(7).offset, 0, ROW));
    assert_ok(twice(x, y));
    assert_ok(add(y, row(2), y));
    assert_ok(add(row(3), y, row(3)));
    assert_steps("1 fill\n0 norm, 2 matmul, 3 elementwise, 4 elementwise [bias, residual, input "
                 "norm]\n");
    char kernels[128];
    assert_ok(gpuhal_op_explain(s.rig.device, GPUHAL_OP_MATMUL,
                                GPUHAL_DESC(gpuhal_matmul_desc, .weight = s.twice, .input = row(0),
                                            .norm_weight = row(1), .output = row(3)),
                                kernels, sizeof kernels));
    assert_non_null(strchr(kernels, '+'));
    assert_non_null(strstr(gpuhal_graph_explain(s.graph), kernels));
    run_and_expect(row(3), 4);
}

static void a_view_that_is_no_temporary_is_written(void **state) {
    (void)state;
    assert_ok(twice(row(0), row(1)));
    assert_ok(add(row(1), row(0), row(2)));
    assert_steps("0 matmul\n1 elementwise\n");
    run_and_expect(row(1), 2);
}

/* As ggml's allocator gives V's output the memory of Q's, once that has been used. */
static void products_do_not_merge_into_memory_that_is_reused(void **state) {
    (void)state;
    assert_ok(twice(row(0), row(1)));
    assert_ok(add(row(1), row(1), row(2)));
    assert_ok(twice(row(0), row(3)));
    assert_ok(twice(row(0), row(1)));
    assert_ok(add(row(1), row(2), row(4)));
    assert_steps("0 matmul, 2 matmul [products]\n1 elementwise\n3 matmul\n4 elementwise\n");
    run_and_expect(row(4), 6);
}

static void precise_and_imprecise_products_stay_apart(void **state) {
    (void)state;
    assert_ok(twice(row(0), row(1)));
    GRAPH_OP(s.graph, matmul, .flags = GPUHAL_MATMUL_PRECISE, .weight = s.twice, .input = row(0),
             .output = row(2));
    for (uint64_t i = 3; i < 6; i++)
        assert_ok(twice(row(0), row(i)));
    assert_steps("0 matmul, 2 matmul, 3 matmul [products]\n1 matmul\n4 matmul\n");
}

static void a_slice_that_is_written_again_keeps_its_first_writer(void **state) {
    (void)state;
    const gpuhal_view t = rows_of(temporary_rows(s.graph, WIDTH, 2), 0, 1);
    assert_ok(twice(row(0), t));
    assert_ok(add(t, row(0), row(2)));
    assert_ok(twice(row(3), t));
    assert_steps("0 matmul\n1 elementwise\n2 matmul\n");
    run_and_expect(row(2), 3);
}

/* Over rows 2 to 4. */
static gpuhal_kv_cache small_cache(void) {
    return (gpuhal_kv_cache){
        gpuhal_view_3d(s.rig.buffer, row(2).offset, GPUHAL_TYPE_F16, WIDTH, 1, 2),
        gpuhal_view_3d(s.rig.buffer, row(3).offset, GPUHAL_TYPE_F16, WIDTH, 1, 2),
        gpuhal_view_1d(s.rig.buffer, row(4).offset, GPUHAL_TYPE_I32, 1)};
}

/* The store turns queries in place, and leaves an idle token's as they are. */
static void queries_turn_in_the_store_only_where_that_cannot_show(void **state) {
    (void)state;
    enum {
        PLAIN,
        READ_LATER,
        REWRITTEN,
        PUBLISHED,
        OTHER_TOKEN,
        OTHER_BUFFER,
        OTHER_SEQUENCE,
        MOVED,
        LONGER_CACHE,
        CASES
    };
    for (int which = PLAIN; which < CASES; which++) {
        start_graph();
        const gpuhal_view queries = temporary(), turned = which == PUBLISHED ? row(6) : temporary();
        gpuhal_kv_cache stored = small_cache(), seen = stored;
        if (which == LONGER_CACHE)
            stored.keys.shape[2] = stored.values.shape[2] = 1;
        seen.positions.offset += which == OTHER_TOKEN ? 4 : 0;
        if (which == OTHER_BUFFER) {
            seen.positions.buffer = temporary_rows(s.graph, WIDTH, 5).buffer;
            assert_ok(gpuhal_queue_fill(s.recorder, seen.positions.buffer, row(4).offset, 0, 4));
        }
        seen.sequences = which == OTHER_SEQUENCE ? seen.positions : seen.sequences;
        assert_ok(twice(row(0), queries));
        GRAPH_OP(s.graph, rope, .input = queries, .output = turned, .positions = stored.positions);
        GRAPH_OP(s.graph, kv_store, .flags = GPUHAL_KV_STORE_ROTATE, .cache = stored,
                 .keys = row(0), .values = row(0));
        if (which == READ_LATER)
            assert_ok(twice(queries, row(7)));
        if (which == REWRITTEN)
            assert_ok(gpuhal_queue_fill(s.recorder, queries.buffer, 0, 0, 4));
        if (which == MOVED)
            assert_ok(gpuhal_queue_fill(s.recorder, s.rig.buffer, seen.positions.offset, 0, 4));
        GRAPH_OP(s.graph, attention, .cache = seen, .queries = turned, .output = row(5));
        compile(NULL);
        if ((strstr(gpuhal_graph_explain(s.graph), "query rope") != NULL) != (which == PLAIN))
            fail_msg("case %d gave %s", which, gpuhal_graph_explain(s.graph));
    }
}

static void a_product_stays_before_a_write_to_its_weights_memory(void **state) {
    (void)state;
    gpuhal_weight *weight;
    assert_ok(gpuhal_weight_create(s.rig.device,
                                   GPUHAL_DESC(gpuhal_weight_desc, .rank = 2, .shape = {WIDTH, 1},
                                               .buffer = s.rig.buffer, .offset = row(1).offset),
                                   &weight));
    const gpuhal_view product = temporary_rows(s.graph, 1, 1);
    const gpuhal_view written = gpuhal_view_1d(s.rig.buffer, row(1).offset, GPUHAL_TYPE_F32, 1);
    const gpuhal_view first = gpuhal_view_1d(s.rig.buffer, row(2).offset, GPUHAL_TYPE_F32, 1);
    GRAPH_OP(s.graph, matmul, .weight = weight, .input = row(0), .output = product);
    assert_ok(add(first, first, written));
    assert_ok(add(product, written, first));
    gpuhal_weight_release(weight);
    assert_steps("0 matmul\n1 elementwise\n2 elementwise\n");
}

static void nothing_moves_past_a_callers_kernel(void **state) {
    (void)state;
    assert_ok(twice(row(1), row(2)));
    assert_ok(gpuhal_queue_dispatch(
        s.recorder,
        GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = s.rig.kernel, .global_size = {1},
                    .binding_count = 1, .bindings = &(gpuhal_binding){s.rig.buffer, 0, 4})));
    assert_ok(twice(row(1), row(3)));
    assert_steps("0 matmul\n1 dispatch\n2 matmul\n");
}

static void a_list_keeps_a_mirror_true(void **state) {
    (void)state;
    mock_rig other = {0};
    gpuhal_buffer *sides[2];
    assert_ok(rig_open(&other, NULL));
    assert_ok(gpuhal_mirror_create(
        GPUHAL_DESC(gpuhal_mirror_desc, .size = RIG_BUFFER_SIZE, .device_count = 2,
                    .devices = (gpuhal_device *[]){s.rig.device, other.device}),
        sides));
    const gpuhal_view here = {sides[0]}, there = {sides[1]}, t = temporary();
    assert_ok(twice(rows_of(here, 0, 1), t));
    assert_ok(add(t, rows_of(here, 1, 1), rows_of(here, 1, 1)));
    assert_steps("0 matmul, 1 elementwise [residual]\n");
    assert_ok(gpuhal_queue_fill(other.queue, sides[1], 0, 0x3f800000, RIG_BUFFER_SIZE));
    assert_ok(gpuhal_queue_submit(s.rig.queue, s.list));
    assert_holds(other.queue, rows_of(there, 1, 1), 3);
    gpuhal_command_list_release(s.list);
    s.list = NULL;
    start_graph();
    gpuhal_buffer_release(sides[0]);
    gpuhal_buffer_release(sides[1]);
    rig_close(&other);
}

/* Doubles row 0 into row 1 through `count` temporaries of `rows`, of which two live at once. */
static uint64_t record_chain(int count, uint64_t rows) {
    start_graph();
    gpuhal_view last = row(0);
    for (int i = 0; i < count; i++) {
        const gpuhal_view next = rows_of(temporary_rows(s.graph, WIDTH, rows), rows - 1, 1);
        assert_ok(twice(last, next));
        last = next;
    }
    assert_ok(gpuhal_queue_copy(s.recorder, s.rig.buffer, ROW, last.buffer, last.offset, ROW));
    uint64_t size;
    assert_ok(gpuhal_graph_measure(s.graph, &size));
    return size;
}

static uint64_t buffers_made(void) {
    return gpuhal_mock_call_count(s.rig.mock, GPUHAL_MOCK_CREATE_BUFFER);
}

static void lists_share_a_workspace_that_is_packed_by_lifetime(void **state) {
    (void)state;
    gpuhal_workspace *workspace;
    assert_ok(gpuhal_workspace_create(s.rig.device, &workspace));
    const uint64_t before = buffers_made();
    assert_int_equal(record_chain(10, 4), 2 * 4 * ROW);
    assert_int_equal(buffers_made(), before);
    compile(workspace);
    gpuhal_command_list *first = s.list;
    s.list = NULL;
    assert_int_equal(gpuhal_workspace_size(workspace), 2 * 4 * ROW);
    assert_int_equal(record_chain(3, 2), 2 * 2 * ROW);
    compile(workspace);
    assert_int_equal(buffers_made(), before + 1);
    run_and_expect(row(1), 8);

    /* No buffer holds two of these. */
    const uint64_t size = record_chain(5, 20);
    compile(workspace);
    assert_true(size > BUFFER_LIMIT);
    assert_int_equal(gpuhal_workspace_size(workspace), size);
    gpuhal_workspace_release(workspace);
    run_and_expect(row(1), 32);
    assert_ok(gpuhal_queue_submit(s.rig.queue, first));
    gpuhal_command_list_release(first);
    assert_holds(s.rig.queue, row(1), 1024);
}

static void fusion_leaves_a_dead_temporary_no_memory_and_scratch_is_shared(void **state) {
    (void)state;
    gpuhal_workspace *workspace;
    uint64_t size;
    const gpuhal_view x = rows_of(temporary_rows(s.graph, WIDTH, 32), 0, 1);
    GRAPH_OP(s.graph, norm, .input = row(0), .weight = row(1), .output = x);
    assert_ok(twice(x, row(2)));
    assert_ok(gpuhal_graph_measure(s.graph, &size));
    assert_int_equal(size, 256); /* the portable matmul's normed row */
    assert_ok(gpuhal_workspace_create(s.rig.device, &workspace));
    const uint64_t before = buffers_made();
    compile(workspace);
    compile(workspace);
    assert_int_equal(buffers_made(), before + 1);
    gpuhal_workspace_release(workspace);
    run_and_expect(row(2), 2);
}

#define INSIST(call)                                            \
    if ((call) != GPUHAL_OK) {                                  \
        assert_non_null(strstr(gpuhal_last_error(), "out of")); \
        assert_ok(call);                                        \
    }

/* A call that failed has left no trace, so making it again gives the same graph. */
static void each_call_can_be_made_again_after_an_allocation_fails(void **state) {
    (void)state;
    size_t turn = 0;
    do {
        gpuhal_view t;
        gpuhal_command_list_release(s.list);
        start_graph();
        meter_plan_failure(&s.rig.host, ++turn, false);
        INSIST(gpuhal_graph_temporary(s.graph, GPUHAL_TYPE_F32, 1, (uint64_t[]){WIDTH}, &t))
        INSIST(gpuhal_queue_copy(s.recorder, t.buffer, 0, s.rig.buffer, 0, ROW))
        INSIST(add(t, t, t))
        INSIST(twice(t, row(1)))
        INSIST(twice(row(1), t))
        INSIST(add(t, row(0), row(2)))
        INSIST(gpuhal_graph_compile(s.graph, NULL, &s.list))
        const bool failed = meter_relent(&s.rig.host);
        assert_steps("0 copy\n1 elementwise\n2 matmul\n3 matmul, 4 elementwise [bias]\n");
        run_and_expect(row(2), 9);
        if (!failed)
            break;
    } while (true);
    assert_true(turn > 20);
}

static void record_layers(int count) {
    llama_layer l = {s.twice, s.twice, s.twice, s.twice, s.twice, s.twice, s.twice, row(0)};
    l.cache = small_cache();
    for (int i = 0; i < count; i++)
        record_plain_layer(s.graph, &l, row(1), row(1));
}

/* Products of one input that are all used at the far end, the odd ones first, which leaves holes.
 */
static void record_fan(int count) {
    gpuhal_view *products = test_calloc((size_t)count * 8, sizeof *products);
    for (int i = 0; i < count * 8; i++) {
        products[i] = temporary();
        assert_ok(twice(row(0), products[i]));
    }
    for (int first = 1; first >= 0; first--)
        for (int i = first; i < count * 8; i += 2)
            assert_ok(add(row(1), products[i], row(1)));
    test_free(products);
}

static void compiling_is_linear(void **state) {
    (void)state;
    void (*const recorders[])(int) = {record_layers, record_fan};
    for (int kind = 0; kind < 2; kind++) {
        uint64_t steps[2], allocations[2];
        for (int large = 0; large < 2; large++) {
            start_graph();
            const size_t before = s.rig.host.calls;
            recorders[kind](large ? 512 : 64);
            compile(NULL);
            steps[large] = s.graph->steps;
            allocations[large] = s.rig.host.calls - before;
        }
        /* Eight times the calls. The windows are not full at a graph's start. */
        assert_in_range(steps[1], 7 * steps[0], 10 * steps[0]);
        assert_in_range(allocations[1], 7 * allocations[0], 9 * allocations[0]);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_wrong_call_is_refused_by_name_and_records_nothing),
        TEST(wrong_arguments_are_refused),
        TEST(a_temporary_is_refused_outside_its_graph),
        TEST(only_what_was_written_may_be_read),
        TEST(it_explains_what_it_fused),
        TEST(a_view_that_is_no_temporary_is_written),
        TEST(products_do_not_merge_into_memory_that_is_reused),
        TEST(precise_and_imprecise_products_stay_apart),
        TEST(a_slice_that_is_written_again_keeps_its_first_writer),
        TEST(queries_turn_in_the_store_only_where_that_cannot_show),
        TEST(a_product_stays_before_a_write_to_its_weights_memory),
        TEST(nothing_moves_past_a_callers_kernel),
        TEST(a_list_keeps_a_mirror_true),
        TEST(lists_share_a_workspace_that_is_packed_by_lifetime),
        TEST(fusion_leaves_a_dead_temporary_no_memory_and_scratch_is_shared),
        TEST(each_call_can_be_made_again_after_an_allocation_fails),
        TEST(compiling_is_linear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
