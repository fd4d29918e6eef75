/* What a portable kernel and spilled scalars refuse and cost, on the mock. */
#include "ops/dialect.h"
#include "support/mock_rig.h"

#include "echo_132.kernel.h"
#include "row_sums_spilled.kernel.h"

static gpuhal_kernel *make(const mock_rig *rig, const gpuhal_portable_desc *desc) {
    gpuhal_kernel *kernel;
    assert_ok(gpuhal_kernel_create_portable(rig->device, desc, &kernel));
    return kernel;
}

static gpuhal_status echo(const mock_rig *rig, gpuhal_queue *queue, gpuhal_kernel *kernel) {
    return echo_132_dispatch(queue, kernel, 1, &(echo_132_args){.output = {rig->buffer}});
}

static void code_that_was_left_out_says_why(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, NULL));
    gpuhal_kernel *kernel;
    gpuhal_portable_desc desc = echo_132_kernel;
    desc.codes = &(gpuhal_portable_code){GPUHAL_DIALECT_HOST, .absence = "cc was not found"};
    desc.code_count = 1;
    assert_fails(gpuhal_kernel_create_portable(rig.device, &desc, &kernel),
                 GPUHAL_ERROR_UNSUPPORTED,
                 "echo_132 was built without code for mock:0: cc was not");
    desc.code_count = 0;
    assert_fails(gpuhal_kernel_create_portable(rig.device, &desc, &kernel),
                 GPUHAL_ERROR_UNSUPPORTED, "dialect");
    assert_null(kernel);
    rig_close(&rig);
}

static void bad_kernels_are_refused(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_DEVICE(.max_bindings = 3)));
    gpuhal_kernel *kernel;
    assert_invalid(gpuhal_kernel_create_portable(NULL, &echo_132_kernel, &kernel), "device");
    assert_invalid(gpuhal_kernel_create_portable(rig.device, NULL, &kernel), "desc");
    assert_invalid(gpuhal_kernel_create_portable(rig.device, &echo_132_kernel, NULL), "kernel");
    assert_fails(gpuhal_kernel_create_portable(rig.device, &row_sums_spilled_kernel, &kernel),
                 GPUHAL_ERROR_LIMIT, "3 bindings, and one for its scalars");
    gpuhal_portable_desc desc = echo_132_kernel;
    desc.scalar_size = GPUHAL_MAX_PORTABLE_SCALAR_SIZE + 4;
    assert_fails(gpuhal_kernel_create_portable(rig.device, &desc, &kernel), GPUHAL_ERROR_LIMIT,
                 "the most is 1024");
    desc.weight_offset = GPUHAL_MAX_PORTABLE_SCALAR_SIZE;
    assert_invalid(gpuhal_kernel_create_portable(rig.device, &desc, &kernel), "outside");
    rig_close(&rig);
}

static gpuhal_weight *zeros_on(gpuhal_device *device, gpuhal_type type, gpuhal_layout layout) {
    static const uint8_t zeros[256 * 16 * 4];
    gpuhal_weight *weight;
    assert_ok(gpuhal_weight_create(device,
                                   GPUHAL_DESC(gpuhal_weight_desc, .type = type, .rank = 2,
                                               .shape = {256, 16}, .layout = layout, .data = zeros),
                                   &weight));
    return weight;
}

static void bad_dispatches_are_refused(void **state) {
    (void)state;
    mock_rig rig = {0}, other = {0};
    assert_ok(rig_open(&rig, NULL));
    assert_ok(rig_open(&other, NULL));
    gpuhal_kernel *kernel = make(&rig, &row_sums_spilled_kernel);
    gpuhal_weight *weights[] = {zeros_on(rig.device, GPUHAL_TYPE_Q8_0, GPUHAL_LAYOUT_FILE),
                                zeros_on(other.device, GPUHAL_TYPE_Q8_0, GPUHAL_LAYOUT_FILE),
                                zeros_on(rig.device, GPUHAL_TYPE_I32, GPUHAL_LAYOUT_FILE)};
    row_sums_spilled_args args = {.factors = {rig.buffer}};
    gpuhal_mock_log_clear(rig.mock);
#define DISPATCH(groups) row_sums_spilled_dispatch(rig.queue, kernel, groups, &args)
    assert_invalid(row_sums_spilled_dispatch(NULL, kernel, 1, &args), "queue is NULL");
    assert_invalid(row_sums_spilled_dispatch(rig.queue, NULL, 1, &args), "kernel is NULL");
    assert_invalid(row_sums_spilled_dispatch(rig.queue, kernel, 1, NULL), "args is NULL");
    assert_invalid(row_sums_spilled_dispatch(other.queue, kernel, 1, &args), "another device");
    assert_invalid(echo(&rig, rig.queue, kernel), "the arguments are another's");
    assert_invalid(echo(&rig, rig.queue, rig.kernel), "the arguments are another's");
    assert_invalid(DISPATCH(1), "row_sums_spilled: source has no weight");
    args.source = weights[1];
    assert_invalid(DISPATCH(1), "row_sums_spilled: output has no buffer");
    args.output.buffer = rig.buffer;
    assert_invalid(DISPATCH(1), "the weight is on another device");
    args.source = weights[2];
    assert_fails(DISPATCH(1), GPUHAL_ERROR_UNSUPPORTED, "I32 has no decoder");
    args.source = weights[0];
    assert_fails(DISPATCH(UINT64_C(1) << 32), GPUHAL_ERROR_LIMIT, "workgroups");
    args.output.size = RIG_BUFFER_SIZE + 1;
    assert_invalid(DISPATCH(1), "past the end");
    assert_int_equal(gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_ANY), 0);
    for (int i = 0; i < 3; i++)
        gpuhal_weight_release(weights[i]);
    gpuhal_kernel_release(kernel);
    rig_close(&rig);
    rig_close(&other);
}

static void a_repacked_weight_is_refused(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(gpuhal_context_create(NULL, &rig.context));
    assert_ok(rig_equip(&rig, "cpu:0"));
    gpuhal_kernel *kernel = make(&rig, &row_sums_spilled_kernel);
    gpuhal_weight *weight = zeros_on(rig.device, GPUHAL_TYPE_Q4_0, GPUHAL_LAYOUT_OPTIMAL);
    bool repacked = gpuhal_weight_get_info(weight)->layout == GPUHAL_LAYOUT_OPTIMAL;
    const row_sums_spilled_args args = {weight, {rig.buffer}, {rig.buffer}};
    if (repacked)
        assert_invalid(DISPATCH(1), "load it with GPUHAL_LAYOUT_FILE");
    gpuhal_weight_release(weight);
    gpuhal_kernel_release(kernel);
    rig_close(&rig);
    if (!repacked)
        skip_because("this processor's kernels repack no weight");
}

static void spilling_costs_a_queue_one_write_and_a_list_nothing(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_MOCK(.flags = GPUHAL_MOCK_MANUAL)));
    gpuhal_kernel *kernel = make(&rig, &echo_132_kernel);
    gpuhal_command_list *list;
    assert_ok(gpuhal_command_list_create(rig.device, &list));
    assert_ok(echo(&rig, gpuhal_command_list_recorder(list), kernel));
    assert_ok(gpuhal_command_list_seal(list));
    assert_ok(echo(&rig, rig.queue, kernel));
    gpuhal_mock_log_clear(rig.mock);
    enum { ROUNDS = 500 };
    for (int round = 0; round < ROUNDS; round++) {
        assert_ok(echo(&rig, rig.queue, kernel));
        assert_ok(gpuhal_queue_submit(rig.queue, list));
        if (round % 10 == 9)
            assert_ok(gpuhal_queue_finish(rig.queue));
    }
    assert_int_equal(gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_WRITE), ROUNDS);
    assert_int_equal(gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_ANY), 3 * ROUNDS + ROUNDS / 10);
    gpuhal_command_list_release(list);
    gpuhal_kernel_release(kernel);
    rig_close(&rig);
}

enum { TUNED_WORDS = 50 };

static void copy_last_scalar(const gpuhal_host_call *call) {
    *(uint32_t *)call->bindings[0] = ((const uint32_t *)call->scalars)[TUNED_WORDS - 1];
}

static void a_tuned_kernels_scalars_spill_too(void **state) {
    (void)state;
    static const ghal_kernel tuned = {"tuned", copy_last_scalar, .threads = 1};
    static const ghal_dialect dialect = {.language = GPUHAL_LANGUAGE_HOST};
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, NULL));
    const ghal_op op = {.device = rig.device,
                        .info = gpuhal_device_get_info(rig.device),
                        .dialect = &dialect,
                        .queue = rig.queue};
    uint32_t scalars[TUNED_WORDS] = {[TUNED_WORDS - 1] = 77};
    const ghal_launch launch = {.op = &op,
                                .bindings = &(gpuhal_binding){rig.buffer},
                                .binding_count = 1,
                                .scalars = scalars,
                                .scalar_size = sizeof scalars};
    assert_ok(ghal_launch_grid(&launch, &tuned, 1, 1, 1));
    assert_int_equal(rig_word(&rig), 77);
    rig_close(&rig);
}

/* Each step that fails is tried again, with the failure over. */
#define TWICE(call)                        \
    if ((call) != GPUHAL_OK) {             \
        assert_true(*gpuhal_last_error()); \
        assert_ok(call);                   \
    }

static bool meets_a_failure(size_t call, bool of_device) {
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_MOCK(.flags = GPUHAL_MOCK_MANUAL)));
    gpuhal_command_list *list;
    assert_ok(gpuhal_command_list_create(rig.device, &list));
    gpuhal_mock_log_clear(rig.mock);
    if (of_device)
        INJECT(rig.mock, .skip = call);
    else
        meter_plan_failure(&rig.host, call + 1, false);
    gpuhal_kernel *kernel;
    const echo_132_args listed = {.output = {rig.buffer}, .last = 5};
    const echo_132_args queued = {.output = {rig.buffer}, .first = 32, .last = 6};
    TWICE(gpuhal_kernel_create_portable(rig.device, &echo_132_kernel, &kernel))
    TWICE(echo_132_dispatch(gpuhal_command_list_recorder(list), kernel, 1, &listed))
    TWICE(gpuhal_command_list_seal(list))
    TWICE(echo_132_dispatch(rig.queue, kernel, 1, &queued))
    bool met = meter_relent(&rig.host) ||
               (of_device && gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_ANY) > call);
    assert_ok(gpuhal_mock_inject(rig.mock, NULL));

    uint32_t words[64];
    assert_ok(gpuhal_queue_submit(rig.queue, list));
    assert_ok(gpuhal_queue_read(rig.queue, words, rig.buffer, 0, sizeof words));
    assert_ok(gpuhal_queue_finish(rig.queue));
    assert_int_equal(words[31], 5);
    assert_int_equal(words[63], 6);
    gpuhal_command_list_release(list);
    gpuhal_kernel_release(kernel);
    rig_close(&rig);
    return met;
}

static void any_allocation_or_device_call_may_fail(void **state) {
    (void)state;
    for (int of_device = 0; of_device < 2; of_device++) {
        size_t call = 0;
        while (meets_a_failure(call, of_device))
            call++;
        assert_true(call > 8);
    }
}

/* A weight in several segments takes a command for each, and a later one may fail. */
static void a_failed_dispatch_records_nothing(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_DEVICE(.max_binding_size = 8 << 10)));
    gpuhal_kernel *kernel = make(&rig, &row_sums_spilled_kernel);
    gpuhal_weight *weight = zeros_on(rig.device, GPUHAL_TYPE_F32, GPUHAL_LAYOUT_FILE);
    const uint32_t segments = gpuhal_weight_get_info(weight)->segment_count;
    assert_true(segments > 1);
    const row_sums_spilled_args args = {weight, {rig.buffer}, {rig.buffer}};
    gpuhal_graph *graph;
    gpuhal_command_list *lists[2];
    assert_ok(gpuhal_command_list_create(rig.device, &lists[0]));
    assert_ok(gpuhal_graph_create(rig.device, NULL, &graph));
    gpuhal_queue *recorders[] = {gpuhal_command_list_recorder(lists[0]),
                                 gpuhal_graph_recorder(graph)};
    for (int i = 0; i < 2; i++) {
        assert_ok(rig_increment(&rig, recorders[i], GPUHAL_ACCESS_READ_WRITE));
        size_t call = 0;
        do
            meter_plan_failure(&rig.host, ++call, false);
        while (row_sums_spilled_dispatch(recorders[i], kernel, 16, &args) != GPUHAL_OK);
        assert_false(meter_relent(&rig.host));
        assert_true(call > segments);
    }
    assert_ok(gpuhal_graph_compile(graph, NULL, &lists[1]));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(gpuhal_command_list_count(lists[i]), 1 + segments);
        gpuhal_command_list_release(lists[i]);
    }
    gpuhal_graph_release(graph);
    gpuhal_weight_release(weight);
    gpuhal_kernel_release(kernel);
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_was_left_out_says_why),
        cmocka_unit_test(bad_kernels_are_refused),
        cmocka_unit_test(bad_dispatches_are_refused),
        cmocka_unit_test(a_repacked_weight_is_refused),
        cmocka_unit_test(spilling_costs_a_queue_one_write_and_a_list_nothing),
        cmocka_unit_test(a_tuned_kernels_scalars_spill_too),
        cmocka_unit_test(a_failed_dispatch_records_nothing),
        cmocka_unit_test(any_allocation_or_device_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
