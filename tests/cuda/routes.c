/* The products that cards with less shared memory or fewer multiprocessors get for real models. */
#include "support/check.h"

#include "core/handles.h"
#include "ops/matmul.h"

#include <string.h>

extern const ghal_rule ghal_cuda_few_tokens_rule, ghal_cuda_matmul_rule, ghal_cuda_matvec_rule;

static void check_route(uint32_t shared_kib, gpuhal_type type, uint32_t columns, bool normed,
                        const char *expected) {
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    const gpuhal_device_info card = {.compute_units = 128, .max_shared_size = shared_kib << 10};
    const gpuhal_segment all = {.row_count = 5120};
    const gpuhal_weight_info weight = {.type = type,
                                       .shape = {columns, all.row_count, 1, 1},
                                       .row_size = (uint64_t)columns / info->block_weights *
                                                   info->block_bytes,
                                       .segment_count = 1,
                                       .segments = &all};
    static char norm_weight; /* explaining never reads a buffer */
    const ghal_matmul matmul = {.norm_weight.buffer = normed ? (gpuhal_buffer *)&norm_weight : NULL,
                                .columns = columns,
                                .slots = 1,
                                .tokens = 1,
                                .product_count = 1,
                                .products = {{&weight}}};
    char kernel[64] = "";
    const ghal_op op = {.info = &card, .text = kernel, .text_size = sizeof kernel};
    assert_int_equal(ghal_cuda_matvec_rule.matmul_pair.launch(&op, &matmul), GPUHAL_OK);
    assert_string_equal(kernel, expected);
}

static void wide_rows_take_integers_in_parts(void **state) {
    (void)state;
    const char *const whole = "matvec_integer", *const halves = "matvec_integer+matvec_integer";
    check_route(64, GPUHAL_TYPE_Q6_K, 18944, false, halves);  /* Qwen2.5 7B on Turing */
    check_route(99, GPUHAL_TYPE_Q6_K, 27648, false, whole);   /* Qwen2.5 32B on Ada */
    check_route(99, GPUHAL_TYPE_Q8_0, 32768, false, halves);  /* Mistral Small 24B */
    check_route(163, GPUHAL_TYPE_Q8_0, 53248, false, halves); /* Llama 3.1 405B on an A100 */
}

/* In each, the quantised input and two stages a warp alone exceed the card's shared memory. */
static void normed_rows_too_wide_for_shared_memory_are_decoded(void **state) {
    (void)state;
    check_route(64, GPUHAL_TYPE_Q8_0, 8192, true, "matvec_integer");
    check_route(64, GPUHAL_TYPE_Q8_0, 26880, true, "matvec_decoding");
    check_route(99, GPUHAL_TYPE_Q8_0, 58624, true, "matvec_decoding");
    check_route(163, GPUHAL_TYPE_Q8_0, 69376, true, "matvec_decoding");
    check_route(227, GPUHAL_TYPE_Q4_K, 164096, true, "matvec_decoding");
}

typedef struct batch {
    gpuhal_type type;
    uint32_t columns, rows, experts, slots, tokens;
} batch;

static void check_batch(uint32_t units, uint32_t shared_kib, batch b, const char *expected) {
    const gpuhal_type_info *info = gpuhal_type_get_info(b.type);
    const gpuhal_device_info card = {.compute_units = units,
                                     .compute_major = 8,
                                     .max_shared_size = shared_kib << 10,
                                     .max_bindings = GPUHAL_MAX_BINDINGS};
    static char ids;
    const uint64_t row_size = (uint64_t)b.columns / info->block_weights * info->block_bytes;
    gpuhal_buffer stack = {.size = row_size * b.rows * b.experts};
    const gpuhal_segment all = {.buffer = &stack, .row_count = (uint64_t)b.rows * b.experts};
    const gpuhal_weight_info weight = {.type = b.type,
                                       .shape = {b.columns, b.rows, b.experts, 1},
                                       .row_size = row_size,
                                       .size = stack.size,
                                       .segment_count = 1,
                                       .segments = &all};
    const ghal_matmul matmul = {
        .columns = b.columns,
        .slots = b.slots,
        .tokens = b.tokens,
        .input = ghal_tensor_packed(NULL, 0, b.columns, 1, b.tokens),
        .product_count = 1,
        .products = {{&weight, ghal_tensor_packed(NULL, 0, b.rows, b.slots, b.tokens)}},
        .ids.buffer = b.experts > 1 ? (gpuhal_buffer *)&ids : NULL};
    char kernels[128] = "";
    const ghal_op op = {.info = &card, .text = kernels, .text_size = sizeof kernels};
    const ghal_rule *rule = &ghal_cuda_few_tokens_rule;
    if (!rule->matmul_pair.test(&op, &matmul))
        rule = &ghal_cuda_matmul_rule;
    assert_true(rule->matmul_pair.test(&op, &matmul));
    assert_int_equal(rule->matmul_pair.launch(&op, &matmul), GPUHAL_OK);
    if (!strstr(kernels, expected))
        fail_msg("%s has no %s", kernels, expected);
}

/* A Jetson has from 4, and an application's own backend may not say. */
static void batches_take_the_tensor_cores_on_any_number_of_multiprocessors(void **state) {
    (void)state;
    for (uint32_t units = 0; units <= 256; units = units ? units * 4 : 4) {
        check_batch(units, 99, (batch){GPUHAL_TYPE_Q4_K, 4096, 14336, 1, 1, 4}, "few_tokens_8");
        check_batch(units, 99, (batch){GPUHAL_TYPE_Q6_K, 14336, 4096, 1, 1, 32}, "few_tokens_32");
        check_batch(units, 99, (batch){GPUHAL_TYPE_Q8_0, 4096, 14336, 1, 1, 64}, "matmul_q8_0");
    }
}

static void float_experts_go_to_the_tiles_only_when_those_take_them(void **state) {
    (void)state;
    check_batch(108, 163, (batch){GPUHAL_TYPE_F16, 2048, 768, 128, 8, 24}, "few_tokens_8");
    check_batch(108, 163, (batch){GPUHAL_TYPE_F16, 2048, 768, 128, 8, 32}, "matmul_f16");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_rows_take_integers_in_parts),
        cmocka_unit_test(normed_rows_too_wide_for_shared_memory_are_decoded),
        cmocka_unit_test(batches_take_the_tensor_cores_on_any_number_of_multiprocessors),
        cmocka_unit_test(float_experts_go_to_the_tiles_only_when_those_take_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
