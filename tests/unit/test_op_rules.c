/* A dialect's table of rules, which can give any op a tuned kernel. */
#include "support/mock_rig.h"

#include "ops/softmax.h"

#include <string.h>

enum { COLUMNS = 8, ROW_SIZE = COLUMNS * sizeof(float), SLOT_SIZE = 128 };

static mock_rig rig;
static gpuhal_weight *weight;
static ghal_dialect dialect; /* the host's, with the test's rules */

extern const ghal_dialect ghal_host_dialect;

static int open_rig(void **state) {
    (void)state;
    assert_ok(rig_open(&rig, NULL));
    assert_ok(gpuhal_weight_create(rig.device,
                                   GPUHAL_DESC(gpuhal_weight_desc, .type = GPUHAL_TYPE_F32,
                                               .rank = 2, .shape = {COLUMNS, COLUMNS},
                                               .data = (float[COLUMNS][COLUMNS]){{0}}),
                                   &weight));
    dialect = ghal_host_dialect;
    return 0;
}

static int close_rig(void **state) {
    (void)state;
    gpuhal_weight_release(weight);
    rig_close(&rig);
    return 0;
}

static gpuhal_view row(uint64_t slot, gpuhal_type type, uint64_t columns) {
    return (gpuhal_view){rig.buffer, slot * SLOT_SIZE, type, 1, {columns}};
}

#define INPUT row(0, GPUHAL_TYPE_F32, COLUMNS)
#define OUTPUT row(1, GPUHAL_TYPE_F32, COLUMNS)
#define ID row(2, GPUHAL_TYPE_I32, 1)
#define CACHE \
    { row(3, GPUHAL_TYPE_F16, COLUMNS), row(4, GPUHAL_TYPE_F16, COLUMNS), ID }

/* Each op has to have one of these. */
#define FIELDS_matmul .weight = weight, .input = INPUT, .output = OUTPUT
#define FIELDS_embed .table = weight, .ids = ID, .output = OUTPUT
#define FIELDS_gather .table = INPUT, .ids = ID, .output = OUTPUT
#define FIELDS_scatter .input = INPUT, .ids = ID, .table = OUTPUT
#define FIELDS_batched_matmul \
    .matrices = INPUT, .input = INPUT, .output = row(1, GPUHAL_TYPE_F32, 1)
#define FIELDS_mask_summary \
    .mask = row(3, GPUHAL_TYPE_F16, COLUMNS), .summary = row(2, GPUHAL_TYPE_I32, 4)
#define FIELDS_convert .input = INPUT, .output = OUTPUT
#define FIELDS_norm .input = INPUT, .output = OUTPUT
#define FIELDS_softmax .input = INPUT, .output = OUTPUT
#define FIELDS_elementwise .kind = GPUHAL_ELEMENTWISE_SILU, .a = INPUT, .output = OUTPUT
#define FIELDS_top_k .input = INPUT, .ids = ID
#define FIELDS_argmax .input = INPUT, .ids = ID
#define FIELDS_rope .input = INPUT, .output = OUTPUT, .positions = ID
#define FIELDS_kv_store .cache = CACHE, .keys = INPUT, .values = INPUT
#define FIELDS_attention .cache = CACHE, .queries = INPUT, .output = OUTPUT
#define ONE(slot) row(slot, GPUHAL_TYPE_F32, 1)
#define RECURRENCE_VIEWS .recurrence = {ONE(0), ONE(2), INPUT, OUTPUT}
#define FIELDS_reduce .input = INPUT, .output = ONE(1)
#define FIELDS_causal_conv .input = INPUT, .weights = INPUT, .output = ONE(1)
#define FIELDS_ssm_scan RECURRENCE_VIEWS, .steps = ONE(0), .a = INPUT, .b = INPUT, .c = INPUT
#define FIELDS_delta_net \
    RECURRENCE_VIEWS, .queries = INPUT, .keys = INPUT, .gates = INPUT, .betas = ONE(0)
#define FIELDS_route .logits = INPUT, .ids = ID, .weights = ONE(1)
#define FIELDS_weighted_sum .input = INPUT, .output = OUTPUT
#define FIELDS_hadamard .input = INPUT, .output = OUTPUT
#define FIELDS_sample \
    .temperature = 1, .logits = INPUT, .seeds = row(3, GPUHAL_TYPE_I32, 1), .ids = ID

/* A kernel of the test's own, which fills a row. */
#define fill_buffers(B) B(spare) B(output)
#define fill_scalars(U, F) U(output_at) U(columns) F(value)
GHAL_DECLARE_SIGNATURE(fill, 0)

static void fill(const gpuhal_host_call *call) {
    const fill_args *args = call->scalars;
    float *output = call->bindings[GHAL_BINDING_NUMBER(fill, output)];
    for (uint32_t i = 0; i < args->columns; i++)
        output[args->output_at + i] = args->value;
}

static const ghal_kernel fill_kernel = {"fill", fill, NULL, 1};

/* For each op, a rule that refuses it and one that takes it. They are only explained. */
#define DEFINE_RULES(name, form)                                                                  \
    static bool refuses_##name(const ghal_op *op, const struct form *checked) {                   \
        return !op || !checked;                                                                   \
    }                                                                                             \
    static bool takes_##name(const ghal_op *op, const struct form *checked) {                     \
        return op && checked;                                                                     \
    }                                                                                             \
    static gpuhal_status run_##name(const ghal_op *op, const struct form *checked) {              \
        (void)checked;                                                                            \
        static const ghal_kernel kernel = {"tuned_" #name, .threads = 1};                         \
        fill_launch launch = {op};                                                                \
        return GHAL_LAUNCH_LINE(&launch, &kernel, 1);                                             \
    }                                                                                             \
    static GHAL_DEFINE_RULE(refusing_##name, name, refuses_##name, NULL) static GHAL_DEFINE_RULE( \
        taking_##name, name, takes_##name, run_##name)
GHAL_CHECKED_FORMS(DEFINE_RULES)

#define REFUSING(name, form) &ghal_refusing_##name##_rule,
#define TAKING(name, form) &ghal_taking_##name##_rule,
static const ghal_rule *const refusing_rules[] = {GHAL_CHECKED_FORMS(REFUSING) NULL};
static const ghal_rule *const all_rules[] = {GHAL_CHECKED_FORMS(REFUSING) GHAL_CHECKED_FORMS(TAKING)
                                                 NULL};

static const char *explain(const ghal_op_type *type, const void *desc,
                           const ghal_rule *const *rules, bool tuned) {
    static char text[128];
    *text = '\0';
    dialect.rules = rules;
    const ghal_op op = {rig.device,   gpuhal_device_get_info(rig.device),
                        &dialect,     tuned,
                        .text = text, .text_size = sizeof text};
    assert_ok(type->run(&op, desc));
    return text;
}

static void check_op(const ghal_op_type *type, const void *desc, const char *tuned) {
    assert_string_equal(explain(type, desc, all_rules, true), tuned);
    assert_non_null(strstr(explain(type, desc, all_rules, false), "portable_"));
    assert_non_null(strstr(explain(type, desc, refusing_rules, true), "portable_"));
    assert_non_null(strstr(explain(type, desc, NULL, true), "portable_"));
}

static void every_op_takes_the_first_of_its_rules_that_passes(void **state) {
    (void)state;
#define CHECK_OP(NAME, name) \
    check_op(&ghal_##name##_op, GPUHAL_DESC(gpuhal_##name##_desc, FIELDS_##name), "tuned_" #name);
    GHAL_OPS(CHECK_OP)
}

static bool takes_one_row(const ghal_op *op, const ghal_softmax *softmax) {
    (void)op;
    return ghal_tensor_rows(&softmax->output) == 1;
}

/* It binds against the signature's order. */
static gpuhal_status fill_with_scale(const ghal_op *op, const ghal_softmax *softmax) {
    fill_launch launch = {op,
                          .args = {.value = softmax->scale, .columns = softmax->output.shape[0]}};
    GHAL_BIND(&launch, output, &softmax->output, WRITE);
    ghal_bind(op, &launch.buffers.spare, &softmax->input, GPUHAL_ACCESS_READ);
    return GHAL_LAUNCH_LINE(&launch, &fill_kernel, 1);
}

static GHAL_DEFINE_RULE(filling, softmax, takes_one_row, fill_with_scale)

    static void a_rule_gets_the_checked_op_and_its_kernel_runs(void **state) {
    (void)state;
    static const ghal_rule *const rules[] = {&ghal_filling_rule, &ghal_taking_softmax_rule, NULL};
    dialect.rules = rules;
    const ghal_op op = {rig.device, gpuhal_device_get_info(rig.device), &dialect, true, rig.queue};
    gpuhal_softmax_desc desc = {sizeof desc, .scale = 3, FIELDS_softmax};
    desc.output.offset += sizeof(float);
    assert_ok(ghal_softmax_op.run(&op, &desc));
    float found[COLUMNS];
    assert_ok(gpuhal_queue_read(rig.queue, found, rig.buffer, desc.output.offset, ROW_SIZE));
    assert_ok(gpuhal_queue_finish(rig.queue));
    for (int i = 0; i < COLUMNS; i++)
        assert_true(found[i] == 3);

    desc.input.shape[0] = desc.output.shape[0] = 0;
    assert_string_equal(explain(&ghal_softmax_op, &desc, rules, true), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_takes_the_first_of_its_rules_that_passes),
        cmocka_unit_test(a_rule_gets_the_checked_op_and_its_kernel_runs),
    };
    return cmocka_run_group_tests(tests, open_rig, close_rig);
}
