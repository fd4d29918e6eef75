/* Each test starts from a descriptor that works, and spoils one thing at a time. A refusal names
 * the field, is the same from gpuhal_op_explain, and leaves a list fit to seal. */
#include "conformance/op_matrix.h"
#include "ops/list.h"

#include <math.h>
#include <string.h>

enum { ROOM = 64 << 10 };

static gpuhal_view make_view(fixture *f, gpuhal_type type, shape dimensions) {
    gpuhal_view view = {fixture_buffer(f, ROOM, 0), 0, type, dimensions.rank};
    memcpy(view.shape, dimensions.n, sizeof view.shape);
    assert_ok(gpuhal_queue_fill(f->queue, view.buffer, 0, 0, ROOM));
    return view;
}

#define FLOATS(...) make_view(f, GPUHAL_TYPE_F32, SHAPE(__VA_ARGS__))
#define HALVES(...) make_view(f, GPUHAL_TYPE_F16, SHAPE(__VA_ARGS__))
#define IDS(...) make_view(f, GPUHAL_TYPE_I32, SHAPE(__VA_ARGS__))

static gpuhal_status run_op(gpuhal_queue *queue, gpuhal_op op, const void *desc) {
    switch (op) {
#define RUN(NAME, name)    \
    case GPUHAL_OP_##NAME: \
        return gpuhal_op_##name(queue, desc);
        GHAL_OPS(RUN)
    }
    return GPUHAL_ERROR_NOT_FOUND;
}

static void check_accepted(fixture *f, gpuhal_op op, const void *desc) {
    char kernels[256];
    assert_ok(gpuhal_op_explain(f->device, op, desc, kernels, sizeof kernels));
    assert_true(strlen(kernels) > 0);
    assert_ok(run_op(f->queue, op, desc));
    assert_fails(run_op(f->queue, op, NULL), GPUHAL_ERROR_INVALID_ARGUMENT, "desc");
    assert_fails(run_op(NULL, op, desc), GPUHAL_ERROR_INVALID_ARGUMENT, "queue");
}

static void check_refused(fixture *f, gpuhal_op op, const void *desc, const char *word) {
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_status status = run_op(gpuhal_command_list_recorder(list), op, desc);
    if (status != GPUHAL_ERROR_INVALID_ARGUMENT && status != GPUHAL_ERROR_UNSUPPORTED &&
        status != GPUHAL_ERROR_LIMIT)
        fail_case("the status is \"%s\"", gpuhal_status_name(status));
    if (!strstr(gpuhal_last_error(), word))
        fail_case("\"%s\" does not mention %s", gpuhal_last_error(), word);
    char kernels[256];
    assert_fails(gpuhal_op_explain(f->device, op, desc, kernels, sizeof kernels), status, word);
    assert_int_equal(gpuhal_command_list_count(list), 0);
    assert_ok(gpuhal_command_list_seal(list));
}

static void check_empty(fixture *f, gpuhal_op op, const void *desc, const char *unused) {
    (void)unused;
    gpuhal_command_list *list = fixture_list(f);
    assert_ok(run_op(gpuhal_command_list_recorder(list), op, desc));
    assert_int_equal(gpuhal_command_list_count(list), 0);
}

/* These use the test's `op` and `good`, and change `d`, a copy of that. */
#define WITH_CHANGE(check, word, ...) \
    (begin_case("%s", #__VA_ARGS__), d = good, __VA_ARGS__, check(f, op, &d, word))
#define REFUSED(word, ...) WITH_CHANGE(check_refused, word, __VA_ARGS__)
#define ACCEPTED(...) \
    (begin_case("%s", #__VA_ARGS__), d = good, __VA_ARGS__, check_accepted(f, op, &d))
#define DOES_NOTHING(...) WITH_CHANGE(check_empty, NULL, __VA_ARGS__)

static gpuhal_weight *make_weight(fixture *f, shape dimensions) {
    return matrix_random(f, GPUHAL_TYPE_Q8_0, dimensions, OWN_BUFFER).weight;
}

static void views_are_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_NORM;
    gpuhal_norm_desc d, good = {sizeof good, .epsilon = 1e-5f, FLOATS(64, 4), FLOATS(64, 4)};
    check_accepted(f, op, &good);
    REFUSED("struct_size", d.struct_size = 0);
    REFUSED("input", d.input.buffer = NULL);
    REFUSED("input", d.input.type = GPUHAL_TYPE_I32);
    REFUSED("input", d.input.type = (gpuhal_type)999);
    REFUSED("input", d.input.rank = GPUHAL_MAX_RANK + 1);
    REFUSED("input", d.input.offset = 2);
    REFUSED("input", d.input.offset = ROOM - 64 * 4 * sizeof(float) + 4);
    REFUSED("input", d.input.offset = UINT64_MAX - 3);
    REFUSED("input", d.input.strides[1] = 258);
    REFUSED("input", d.input.strides[1] = UINT64_C(1) << 63);
    REFUSED("input", d.input.shape[1] = d.output.shape[1] = UINT64_C(1) << 62);
    REFUSED("input", d.input.buffer = fixture_buffer(f, ROOM, GPUHAL_BUFFER_STAGING));
    REFUSED("output", d.output.shape[0] = 63);
    REFUSED("output", d.output.strides[1] = 4);
    REFUSED("overlap", d.output = d.input, d.output.offset = 4);
    REFUSED("weight", d.weight = FLOATS(63));
    REFUSED("bias", d.bias = HALVES(64));
    REFUSED("kind", d.kind = (gpuhal_norm_kind)7);
    REFUSED("epsilon", d.epsilon = -1);
    DOES_NOTHING(d.input.shape[1] = d.output.shape[1] = 0);
}

static void matmul_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_MATMUL;
    gpuhal_matmul_desc d,
        good = {sizeof good, .weight = make_weight(f, SHAPE(64, 64)), FLOATS(64, 3), FLOATS(64, 3)};
    check_accepted(f, op, &good);
    REFUSED("weight", d.weight = NULL);
    REFUSED("flags", d.flags = 1u << 30);
    REFUSED("input", d.input.shape[0] = 32);
    REFUSED("output", d.output.shape[0] = 65);
    REFUSED("output", d.output.shape[1] = 2);
    REFUSED("overlap", d.output = d.input);
    REFUSED("bias", d.bias = FLOATS(63));
    REFUSED("residual", d.residual = FLOATS(64, 2));
    REFUSED("overlap", d.residual = d.output, d.residual.offset = 4);
    REFUSED("norm_weight", d.norm_weight = FLOATS(32));
    REFUSED("gate", d.gate = make_weight(f, SHAPE(64, 63)));
    REFUSED("activation", d.gate = d.weight, d.activation = (gpuhal_activation)9);
    REFUSED("also", d.also[0] = (gpuhal_projection){make_weight(f, SHAPE(32, 8)), FLOATS(8, 3)});
    REFUSED("also", d.also[0] = (gpuhal_projection){d.weight});
    REFUSED("overlap", d.also[0] = (gpuhal_projection){d.weight, d.output});
    REFUSED("expert", d.weight = make_weight(f, SHAPE(64, 64, 2)));
    REFUSED("expert_ids", d.expert_ids = FLOATS(1, 3));
    DOES_NOTHING(d.input.shape[1] = d.output.shape[1] = 0);
}

/* As in an engine that keeps weights and activations in one arena. */
static void an_output_may_adjoin_a_weight_but_not_overlap_it(fixture *f) {
    enum { START = 1024, END = START + 64 * 64 * 4 };
    gpuhal_view output = FLOATS(64, 4);
    gpuhal_weight *weight;
    assert_ok(gpuhal_weight_create(f->device,
                                   GPUHAL_DESC(gpuhal_weight_desc, .type = GPUHAL_TYPE_F32,
                                               .rank = 2, .shape = {64, 64},
                                               .buffer = output.buffer, .offset = START),
                                   &weight));
    gpuhal_op op = GPUHAL_OP_MATMUL;
    gpuhal_matmul_desc d, good = {sizeof good, .weight = weight, FLOATS(64, 4), output};
    check_accepted(f, op, &good);
    good.output.offset = END;
    check_accepted(f, op, &good);
    REFUSED("overlaps a weight", d.output.offset = 4);
    REFUSED("overlaps a weight", d.output.offset = END - 4);
    REFUSED("overlaps a weight", d.output.offset = START, d.gate = weight,
            d.weight = make_weight(f, SHAPE(64, 64)));
    output.offset = START;
    check_refused(f, GPUHAL_OP_EMBED, GPUHAL_DESC(gpuhal_embed_desc, weight, IDS(4), output),
                  "overlaps a weight");
    gpuhal_weight_release(weight);
}

static void embed_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_EMBED;
    gpuhal_embed_desc d, good = {sizeof good, make_weight(f, SHAPE(64, 5)), IDS(3), FLOATS(64, 3)};
    check_accepted(f, op, &good);
    REFUSED("table", d.table = NULL);
    REFUSED("ids", d.ids = FLOATS(3));
    REFUSED("output", d.output.shape[0] = 32);
    DOES_NOTHING(d.ids.shape[0] = d.output.shape[1] = 0);
}

static void gather_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_GATHER;
    gpuhal_gather_desc d,
        good = {sizeof good, .table = make_view(f, GPUHAL_TYPE_Q4_0, SHAPE(128, 5, 3, 2)),
                IDS(4, 3, 2), FLOATS(128, 4, 3, 2)};
    check_accepted(f, op, &good);
    REFUSED("table has no buffer", d.table.buffer = NULL);
    REFUSED("no decoder", d.table.type = GPUHAL_TYPE_I32);
    REFUSED("needs a scale", d.table.type = GPUHAL_TYPE_I2_S);
    REFUSED("whole", d.table.shape[0] = d.output.shape[0] = 48);
    REFUSED("past the end", d.table.shape[1] = 1000);
    REFUSED("table's shape has 2 on axis 2", d.table.shape[2] = 2);
    REFUSED("table's shape has 3 on axis 3", d.table.shape[3] = 3);
    REFUSED("ids has no buffer", d.ids.buffer = NULL);
    REFUSED("ids has type", d.ids.type = GPUHAL_TYPE_I64);
    REFUSED("ids's rank", d.ids.rank = 4, d.ids.shape[3] = 2);
    REFUSED("output has type", d.output.type = GPUHAL_TYPE_F16);
    for (int axis = 0; axis < GPUHAL_MAX_RANK; axis++)
        REFUSED("output", d.output.shape[axis] = 1);
    REFUSED("overlaps table", d.output.buffer = d.table.buffer);
    REFUSED("overlaps ids", d.output.buffer = d.ids.buffer);
    REFUSED("overlap itself", d.output.strides[3] = 512);
    DOES_NOTHING(d.ids.shape[0] = d.output.shape[1] = 0);
    DOES_NOTHING(d.ids.shape[2] = d.output.shape[3] = d.table.shape[3] = 0);
}

static void convert_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_CONVERT;
    gpuhal_convert_desc d,
        good = {sizeof good, .input = make_view(f, GPUHAL_TYPE_Q4_0, SHAPE(64)), HALVES(64)};
    check_accepted(f, op, &good);
    REFUSED("input", d.input.shape[0] = d.output.shape[0] = 48);
    REFUSED("input", d.input.type = GPUHAL_TYPE_I16);
    REFUSED("output", d.output.type = GPUHAL_TYPE_Q8_0);
    const gpuhal_view ternary = make_view(f, GPUHAL_TYPE_I2_S, SHAPE(128)), wide = HALVES(128);
    REFUSED("needs a scale", (d.input = ternary, d.output = wide));
    REFUSED("overlap", d.output.buffer = d.input.buffer);
    REFUSED("not packed", d.output.strides[0] = 4);
    REFUSED("not packed", d.input.strides[0] = 36);
    good.input = FLOATS(32, 2);
    good.output = HALVES(64, 2);
    check_accepted(f, op, &good);
    REFUSED("does not divide", d.input.shape[0] = 48);
    REFUSED("no op writes", d.output.type = GPUHAL_TYPE_I64);
    REFUSED("overlap itself", d.output.strides[0] = 4, d.output.strides[1] = 8);
    /* One takes the even elements, and the other the odd. */
    ACCEPTED(d.input.strides[0] = 8, d.output = d.input, d.output.offset = 4);
    REFUSED("overlap", d.input.strides[0] = 8, d.output = d.input, d.output.offset = 8);
}

static void scatter_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_SCATTER;
    gpuhal_scatter_desc d,
        good = {sizeof good, FLOATS(32, 3, 4, 2), IDS(3, 2), HALVES(32, 9, 4, 2)};
    check_accepted(f, op, &good);
    REFUSED("input has type", d.input.type = GPUHAL_TYPE_I32);
    REFUSED("ids has no buffer", d.ids.buffer = NULL);
    REFUSED("ids has type", d.ids.type = GPUHAL_TYPE_I16);
    REFUSED("does not divide", d.ids.shape[1] = 3);
    REFUSED("table has no buffer", d.table.buffer = NULL);
    REFUSED("no op writes", d.table.type = GPUHAL_TYPE_MXFP4);
    REFUSED("table", d.table.shape[0] = 64);
    REFUSED("table", d.table.shape[3] = 1);
    REFUSED("overlaps input", d.table.buffer = d.input.buffer);
    DOES_NOTHING(d.input.shape[1] = d.ids.shape[0] = 0);
}

static void batched_matmul_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_BATCHED_MATMUL;
    gpuhal_batched_matmul_desc d,
        good = {sizeof good, 0, HALVES(8, 5, 2), FLOATS(8, 3, 4, 2), FLOATS(5, 3, 4, 2)};
    check_accepted(f, op, &good);
    REFUSED("no decoder", d.matrices.type = GPUHAL_TYPE_I32);
    REFUSED("columns", d.input.shape[0] = 7);
    REFUSED("no columns", d.matrices.shape[0] = d.input.shape[0] = 0);
    REFUSED("does not divide", d.matrices.shape[2] = 3);
    REFUSED("not packed", d.input.strides[0] = 8);
    for (int axis = 0; axis < GPUHAL_MAX_RANK; axis++)
        REFUSED("output", d.output.shape[axis] = 1);
    REFUSED("overlaps matrices", d.output.buffer = d.matrices.buffer);
    DOES_NOTHING(d.input.shape[1] = d.output.shape[1] = 0);
}

static void a_mask_summary_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_MASK_SUMMARY;
    gpuhal_mask_summary_desc d, good = {sizeof good, HALVES(2049, 3), IDS(5, 3)};
    check_accepted(f, op, &good);
    REFUSED("mask has type", d.mask.type = GPUHAL_TYPE_F32);
    REFUSED("no columns", d.mask.shape[0] = 0);
    REFUSED("summary has shape", d.summary.shape[0] = 4);
    REFUSED("overlaps mask", d.summary.buffer = d.mask.buffer);
    DOES_NOTHING(d.mask.shape[1] = d.summary.shape[1] = 0);
}

static void softmax_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_SOFTMAX;
    gpuhal_softmax_desc d, good = {sizeof good, .input = FLOATS(9, 2), FLOATS(9, 2)};
    check_accepted(f, op, &good);
    REFUSED("scale", d.scale = -1);
    REFUSED("scale", d.scale = INFINITY);
    REFUSED("scale", d.scale = NAN);
    REFUSED("output", d.output.shape[1] = 3);
    DOES_NOTHING(d.input.shape[1] = d.output.shape[1] = 0);
}

static void elementwise_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_ELEMENTWISE;
    gpuhal_elementwise_desc d, good = {sizeof good, .a = FLOATS(9, 4), FLOATS(9), FLOATS(9, 4)};
    check_accepted(f, op, &good);
    REFUSED("kind", d.kind = (gpuhal_elementwise_kind)99);
    REFUSED("b ", d.b.buffer = NULL);
    REFUSED("b's", d.b = FLOATS(9, 3));
    REFUSED("b has type", d.b.type = GPUHAL_TYPE_I32);
    REFUSED("parameters[0]", d.parameters[0] = 1);
    REFUSED("output", d.output.rank = 4, d.output.shape[2] = 1, d.output.shape[3] = 2);
    REFUSED("overlap", d.b.buffer = d.output.buffer);
    DOES_NOTHING(d.a.shape[1] = d.output.shape[1] = 0);
}

static void top_k_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_TOP_K;
    gpuhal_top_k_desc d, good = {sizeof good, FLOATS(9, 2), IDS(3, 2)};
    check_accepted(f, op, &good);
    REFUSED("10", d.ids.shape[0] = 10);
    REFUSED("ids", d.ids.shape[1] = 3);
    REFUSED("values", d.values = FLOATS(2, 2));
    DOES_NOTHING(d.input.shape[1] = d.ids.shape[1] = 0);
}

static void argmax_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_ARGMAX;
    gpuhal_argmax_desc d, good = {sizeof good, FLOATS(9, 2), IDS(2)};
    check_accepted(f, op, &good);
    REFUSED("ids", d.ids.shape[0] = 3);
    REFUSED("", d.input.shape[0] = 0);
    DOES_NOTHING(d.input.shape[1] = d.ids.shape[0] = 0);
}

static void rope_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_ROPE;
    gpuhal_rope_desc d, good = {sizeof good, .input = FLOATS(8, 2, 3), FLOATS(8, 2, 3), IDS(3)};
    check_accepted(f, op, &good);
    REFUSED("dimensions", d.rotation.dimensions = 5);
    REFUSED("dimensions", d.rotation.dimensions = 10);
    REFUSED("style", d.rotation.style = (gpuhal_rope_style)5);
    REFUSED("base", d.rotation.base = -2);
    REFUSED("factors", d.rotation.factors = FLOATS(3));
    REFUSED("yarn.strength", d.yarn.strength = 2);
    REFUSED("yarn.last_pair", d.yarn.strength = 1);
    REFUSED("yarn.magnitude", d.yarn.magnitude = NAN);
    REFUSED("positions", d.positions.shape[0] = 2);
    REFUSED("positions", d.sections[1] = 4);
    REFUSED("sections", d.sections[3] = 1 << 16);
    REFUSED("flags", d.flags = GPUHAL_ROPE_ALTERNATE_SECTIONS);
    REFUSED("output has type", d.output.type = GPUHAL_TYPE_F16);
    DOES_NOTHING(d.input.shape[2] = d.output.shape[2] = d.positions.shape[0] = 0);
}

static gpuhal_kv_cache make_cache(fixture *f) {
    return (gpuhal_kv_cache){HALVES(8, 2, 5, 2), HALVES(8, 2, 5, 2), IDS(1)};
}

static void the_store_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_KV_STORE;
    gpuhal_kv_store_desc d,
        good = {sizeof good, .cache = make_cache(f), FLOATS(8, 2, 1), FLOATS(8, 2, 1)};
    check_accepted(f, op, &good);
    REFUSED("cache.keys has type", d.cache.keys.type = GPUHAL_TYPE_I32);
    REFUSED("whole", d.cache.values.type = GPUHAL_TYPE_Q8_0);
    REFUSED("values has no buffer", d.values.buffer = NULL);
    REFUSED("cache.values has no buffer", d.cache.values.buffer = NULL);
    REFUSED("power of two", d.pages = IDS(3, 2));
    REFUSED("pages is empty", d.pages = IDS(0));
    REFUSED("576", d.values.shape[0] = d.cache.values.shape[0] = GPUHAL_MAX_KEY_SIZE + 1);
    REFUSED("values", d.cache.values.shape[2] = 4);
    REFUSED("overlap", d.cache.values = d.cache.keys);
    REFUSED("sequences", d.cache.sequences = IDS(2));
    REFUSED("keys", d.keys.shape[1] = 1);
    REFUSED("queries", d.flags = GPUHAL_KV_STORE_ROTATE, d.queries = FLOATS(6, 2, 1));
    REFUSED("positions", d.cache.positions.buffer = NULL);
    REFUSED("one sequence", d.cells = IDS(1));
    good.cache.keys.shape[3] = good.cache.values.shape[3] = 1;
    REFUSED("cells has shape", d.cells = IDS(2));
    REFUSED("needs cells", d.value_cells = IDS(1));
    REFUSED("in its buffer", d.cells = IDS(1), d.value_cells = IDS(1));
    DOES_NOTHING(d.keys.shape[2] = d.values.shape[2] = d.cache.positions.shape[0] = 0);
}

static void attention_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_ATTENTION;
    gpuhal_attention_desc d,
        good = {sizeof good, .cache = make_cache(f), FLOATS(8, 4, 1), FLOATS(8, 4, 1)};
    check_accepted(f, op, &good);
    REFUSED("heads", d.queries.shape[1] = d.output.shape[1] = 3);
    REFUSED("576", d.queries.shape[0] = d.cache.keys.shape[0] = GPUHAL_MAX_KEY_SIZE + 1);
    REFUSED("512", d.output.shape[0] = d.cache.values.shape[0] = GPUHAL_MAX_VALUE_SIZE + 1);
    REFUSED("cache.values has no buffer", d.cache.values.buffer = NULL);
    REFUSED("sinks", d.sinks = FLOATS(2));
    REFUSED("log_sum_exp", d.log_sum_exp = FLOATS(4, 2));
    REFUSED("overlap", d.log_sum_exp = d.output, d.log_sum_exp.rank = 1,
            d.log_sum_exp.shape[0] = 4);
    REFUSED("alibi", d.alibi = -1);
    REFUSED("pages has type", d.pages = FLOATS(1));
    REFUSED("capacity", d.cache.keys = d.cache.values = HALVES(1, 1, 16384), d.pages = IDS(2048));
    REFUSED("positions", d.cache.positions.buffer = NULL);
    REFUSED("lengths", d.lengths = IDS(3));
    REFUSED("soft_cap", d.soft_cap = -1);
    REFUSED("overlap", d.output = d.queries);
    DOES_NOTHING(d.queries.shape[2] = d.output.shape[2] = d.cache.positions.shape[0] = 0);
    REFUSED("positions", d.cache.positions.buffer = NULL, d.flags = GPUHAL_ATTENTION_NON_CAUSAL,
            d.window = 2);
    REFUSED("without a mask", d.mask_summary = IDS(4));
    good.mask = HALVES(5);
    good.mask_summary = IDS(4);
    check_refused(f, op, &good, "no positions");
    good.cache.positions.buffer = NULL;
    check_accepted(f, op, &good);
    REFUSED("window", d.window = 2);
    REFUSED("pages", d.cache.keys.shape[2] = d.cache.values.shape[2] = 1, d.pages = IDS(5));
    REFUSED("mask has shape", d.mask.shape[0] = 4);
    REFUSED("mask_summary has no buffer", d.mask_summary.buffer = NULL);
    REFUSED("mask_summary has shape", d.mask_summary.shape[0] = 3);
}

static void reduce_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_REDUCE;
    gpuhal_reduce_desc d, good = {sizeof good, .input = FLOATS(9, 2), FLOATS(1, 2)};
    check_accepted(f, op, &good);
    REFUSED("kind", d.kind = (gpuhal_reduce_kind)3);
    REFUSED("input has type", d.input.type = GPUHAL_TYPE_F16);
    REFUSED("no columns", d.input.shape[0] = 0);
    REFUSED("output", d.output.shape[0] = 2);
    REFUSED("overlap", d.output.buffer = d.input.buffer);
    DOES_NOTHING(d.input.shape[1] = d.output.shape[1] = 0);
}

static void a_convolution_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_CAUSAL_CONV;
    gpuhal_causal_conv_desc d, good = {sizeof good, FLOATS(6, 5), FLOATS(4, 5), FLOATS(5, 3)};
    check_accepted(f, op, &good);
    REFUSED("window", d.weights.shape[0] = 0);
    REFUSED("weights", d.weights.shape[1] = 4);
    REFUSED("input", d.input.shape[0] = 5);
    REFUSED("overlap", d.output.buffer = d.input.buffer);
    DOES_NOTHING(d.input.shape[0] = 3, d.output.shape[1] = 0);
}

static gpuhal_recurrence make_recurrence(fixture *f) {
    return (gpuhal_recurrence){FLOATS(3, 4, 2), FLOATS(3, 4, 2), FLOATS(8, 3, 4), FLOATS(8, 3, 4)};
}

static void a_scan_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_SSM_SCAN;
    gpuhal_ssm_scan_desc d, good = {sizeof good,  make_recurrence(f), FLOATS(4, 2),
                                    FLOATS(1, 4), FLOATS(8, 2, 2),    FLOATS(8, 2, 2)};
    check_accepted(f, op, &good);
    REFUSED("256", d.recurrence.states.shape[0] = GPUHAL_MAX_STATE_SIZE + 1);
    REFUSED("states", d.recurrence.states.shape[2] = 3);
    REFUSED("final_states", d.recurrence.final_states.strides[1] = 64);
    REFUSED("output", d.recurrence.output.shape[2] = 1);
    REFUSED("overlap", d.recurrence.output = d.recurrence.values);
    REFUSED("overlap", d.recurrence.final_states = d.recurrence.states,
            d.recurrence.states.offset = 4);
    REFUSED("steps", d.steps.shape[1] = 1);
    REFUSED("a has", d.a.shape[0] = 2);
    REFUSED("groups", d.b.shape[1] = d.c.shape[1] = 3);
    REFUSED("c has", d.c.shape[0] = 7);
}

static void a_delta_net_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_DELTA_NET;
    gpuhal_delta_net_desc d,
        good = {sizeof good,     0,           make_recurrence(f), FLOATS(8, 2, 2), FLOATS(8, 2, 2),
                FLOATS(1, 4, 2), FLOATS(4, 2)};
    check_accepted(f, op, &good);
    REFUSED("scale", d.scale = NAN);
    REFUSED("heads", d.keys.shape[1] = 3);
    REFUSED("queries", d.queries.shape[2] = 1);
    REFUSED("gates", d.gates.shape[0] = 2);
    REFUSED("betas", d.betas.shape[0] = 2);
    REFUSED("overlap", d.recurrence.output.buffer = d.betas.buffer);
}

static void a_route_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_ROUTE;
    gpuhal_route_desc d, good = {sizeof good, .logits = FLOATS(12, 2), IDS(4, 2), FLOATS(4, 2)};
    check_accepted(f, op, &good);
    REFUSED("kind", d.kind = (gpuhal_route_kind)2);
    REFUSED("flags", d.flags = 2);
    REFUSED("scale", d.scale = 1e300);
    REFUSED("4096", d.logits.shape[0] = 4097);
    REFUSED("to choose from", d.logits.shape[0] = 3);
    REFUSED("to choose from", d.groups = 4, d.kept_groups = 1);
    REFUSED("equal groups", d.groups = 5, d.kept_groups = 4);
    REFUSED("kept_groups", d.groups = 4);
    REFUSED("kept_groups", d.kept_groups = 1);
    REFUSED("weights", d.weights.shape[0] = 3);
    REFUSED("bias", d.bias = FLOATS(11));
    REFUSED("overlap", d.weights.buffer = d.ids.buffer);
    DOES_NOTHING(d.logits.shape[1] = d.ids.shape[1] = d.weights.shape[1] = 0);
}

static void a_hadamard_transform_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_HADAMARD;
    gpuhal_hadamard_desc d, good = {sizeof good, FLOATS(8, 3), FLOATS(8, 3)};
    check_accepted(f, op, &good);
    REFUSED("no power of two", d.input.shape[0] = d.output.shape[0] = 6);
    REFUSED("no power of two", d.input.shape[0] = d.output.shape[0] = 0);
    REFUSED("output", d.output.shape[1] = 2);
    REFUSED("overlap", d.output.buffer = d.input.buffer, d.output.offset = d.input.offset + 4);
    REFUSED("the most is", d.input = FLOATS(1024), d.output = FLOATS(1024));
    DOES_NOTHING(d.input.shape[1] = d.output.shape[1] = 0);
}

static void a_weighted_sum_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_WEIGHTED_SUM;
    gpuhal_weighted_sum_desc d, good = {sizeof good, FLOATS(9, 4, 2), .output = FLOATS(9, 2)};
    check_accepted(f, op, &good);
    REFUSED("no slots", d.input.shape[1] = 0);
    REFUSED("weights", d.weights = FLOATS(3, 2));
    REFUSED("addend", d.addend = FLOATS(9));
    REFUSED("output", d.output.shape[0] = 8);
    REFUSED("overlap", d.output.buffer = d.input.buffer);
    DOES_NOTHING(d.input.shape[2] = d.output.shape[1] = 0);
}

static void sampling_is_checked(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_SAMPLE;
    gpuhal_sample_desc d, good = {sizeof good, 1, .logits = FLOATS(9, 2), IDS(2), .ids = IDS(2)};
    check_accepted(f, op, &good);
    REFUSED("temperature", d.temperature = -1);
    REFUSED("top_p", d.top_p = 1.5f);
    REFUSED("min_p", d.min_p = NAN);
    REFUSED("no columns", d.logits.shape[0] = 0);
    REFUSED("seeds", d.seeds.buffer = NULL);
    REFUSED("positions", d.positions = IDS(1));
    REFUSED("no temperature", d.settings = FLOATS(4, 2));
    REFUSED("settings has shape", d.temperature = 0, d.settings = FLOATS(3, 2));
    REFUSED("overlap", d.ids = d.seeds);
    DOES_NOTHING(d.logits.shape[1] = d.seeds.shape[0] = d.ids.shape[0] = 0);
}

static void a_matmul_refuses_fields_that_it_would_ignore(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_MATMUL;
    gpuhal_matmul_desc d,
        good = {sizeof good, .weight = make_weight(f, SHAPE(64, 4)), FLOATS(64), FLOATS(4)};
    REFUSED("activation", d.activation = GPUHAL_ACTIVATION_GELU);
    REFUSED("also[0].weight", d.also[0].bias = FLOATS(4));
    REFUSED("also[1].weight", d.also[1].bias = FLOATS(4));
    /* Engines set the model's epsilon on every product, and a norm weight on some. */
    ACCEPTED(d.norm_epsilon = 1e-5f);
}

static void only_scaling_takes_a_scale(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_ELEMENTWISE;
    gpuhal_elementwise_desc d, good = {sizeof good, .a = FLOATS(9), FLOATS(9), FLOATS(9)};
    REFUSED("scale", d.scale = 2);
    REFUSED("scale", d.scale = NAN);
    REFUSED("scale", d.scale = 2, d.kind = GPUHAL_ELEMENTWISE_MULTIPLY);
    REFUSED("scale", d.scale = 2, d.kind = GPUHAL_ELEMENTWISE_SILU);
    REFUSED("scale", d.scale = 2, d.kind = GPUHAL_ELEMENTWISE_GELU, d.b.buffer = NULL);
    REFUSED("no b", d.scale = 2, d.kind = GPUHAL_ELEMENTWISE_SCALE);
    ACCEPTED(d.scale = 1);
}

static void the_store_refuses_a_rotation_without_its_flag(fixture *f) {
    const gpuhal_op op = GPUHAL_OP_KV_STORE;
    gpuhal_kv_store_desc d,
        good = {sizeof good, .cache = make_cache(f), FLOATS(8, 2, 1), FLOATS(8, 2, 1)};
    REFUSED("rotation", d.rotation.style = GPUHAL_ROPE_NEOX);
    REFUSED("rotation", d.rotation.dimensions = 4);
    REFUSED("rotation", d.rotation.base = 10000);
    REFUSED("rotation", d.rotation.position_scale = 0.5f);
    REFUSED("rotation", d.rotation.factors = FLOATS(4));
    REFUSED("queries", d.queries = FLOATS(8, 2, 1));
}

static void a_software_device_refuses_what_it_would_cut_short(fixture *f) {
    enum { POSITIONS = 6 << 20, HEAD_SIZE = 1 << 19 };
    if (f->info->kind != GPUHAL_DEVICE_SOFTWARE)
        skip_because("only a software device limits its loops");
    gpuhal_buffer *large = fixture_buffer(f, POSITIONS * sizeof(uint16_t), 0);
    gpuhal_view cache = gpuhal_view_3d(large, 0, GPUHAL_TYPE_F16, 1, 1, POSITIONS);
    check_refused(
        f, GPUHAL_OP_ATTENTION,
        GPUHAL_DESC(gpuhal_attention_desc, .cache = {cache, cache, IDS(1)}, FLOATS(1), FLOATS(1)),
        "positions");
    gpuhal_view head = gpuhal_view_1d(large, 0, GPUHAL_TYPE_F32, HEAD_SIZE);
    check_refused(f, GPUHAL_OP_ROPE, GPUHAL_DESC(gpuhal_rope_desc, .input = head, head, IDS(1)),
                  "head size");
}

static void support_follows_the_type(fixture *f) {
    for (gpuhal_op op = GPUHAL_OP_MATMUL; op <= GPUHAL_OP_SAMPLE; op++) {
        bool weights =
            op <= GPUHAL_OP_CONVERT || op == GPUHAL_OP_GATHER || op == GPUHAL_OP_BATCHED_MATMUL;
        bool halves = op == GPUHAL_OP_MASK_SUMMARY;
        bool cached = op == GPUHAL_OP_KV_STORE || op == GPUHAL_OP_ATTENTION ||
                      op == GPUHAL_OP_ROPE || op == GPUHAL_OP_SCATTER;
        bool floats = cached || op == GPUHAL_OP_ELEMENTWISE;
        assert_int_equal(gpuhal_op_is_supported(f->device, op, GPUHAL_TYPE_Q8_0),
                         weights || cached);
        assert_int_equal(gpuhal_op_is_supported(f->device, op, GPUHAL_TYPE_F32), !halves);
        assert_int_equal(gpuhal_op_is_supported(f->device, op, GPUHAL_TYPE_F16),
                         weights || halves || floats);
        assert_int_equal(gpuhal_op_is_supported(f->device, op, GPUHAL_TYPE_Q4_K), weights);
        assert_false(gpuhal_op_is_supported(f->device, op, GPUHAL_TYPE_I64));
    }
    assert_false(gpuhal_op_is_supported(f->device, (gpuhal_op)99, GPUHAL_TYPE_F32));
}

static void explain_cuts_its_text_and_runs_nothing(fixture *f) {
    tensor *row = tensor_of_ids(f, SHAPE(1), PACKED, &(int32_t){-7});
    const gpuhal_argmax_desc desc = {sizeof desc, FLOATS(9, 1), row->view};
    char whole[256];
    char cut[] = "-------";
    assert_ok(gpuhal_op_explain(f->device, GPUHAL_OP_ARGMAX, &desc, whole, sizeof whole));
    assert_ok(gpuhal_op_explain(f->device, GPUHAL_OP_ARGMAX, &desc, cut, 4));
    assert_memory_equal(cut, whole, 3);
    assert_memory_equal(cut + 3, "\0---", 4);
    assert_fails(gpuhal_op_explain(f->device, (gpuhal_op)99, &desc, whole, sizeof whole),
                 GPUHAL_ERROR_INVALID_ARGUMENT, "99");
    begin_case("explain");
    row->expected[0] = -7;
    tensor_check_exact(row);
}

SUITE(op_errors, TEST(views_are_checked), TEST(matmul_is_checked),
      TEST(an_output_may_adjoin_a_weight_but_not_overlap_it), TEST(embed_is_checked),
      TEST(gather_is_checked), TEST(convert_is_checked), TEST(scatter_is_checked),
      TEST(batched_matmul_is_checked), TEST(a_mask_summary_is_checked), TEST(softmax_is_checked),
      TEST(elementwise_is_checked), TEST(top_k_is_checked), TEST(argmax_is_checked),
      TEST(rope_is_checked), TEST(the_store_is_checked), TEST(attention_is_checked),
      TEST(reduce_is_checked), TEST(a_convolution_is_checked), TEST(a_scan_is_checked),
      TEST(a_delta_net_is_checked), TEST(a_route_is_checked), TEST(a_weighted_sum_is_checked),
      TEST(a_hadamard_transform_is_checked), TEST(sampling_is_checked),
      TEST(a_matmul_refuses_fields_that_it_would_ignore), TEST(only_scaling_takes_a_scale),
      TEST(the_store_refuses_a_rotation_without_its_flag),
      TEST(a_software_device_refuses_what_it_would_cut_short), TEST(support_follows_the_type),
      TEST(explain_cuts_its_text_and_runs_nothing))
