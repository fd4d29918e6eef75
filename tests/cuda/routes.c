/* The matvec that cards with less shared memory get for real models' widest rows. */
#include "support/check.h"

#include "ops/matmul.h"

extern const ghal_rule ghal_cuda_matvec_rule;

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_rows_take_integers_in_parts),
        cmocka_unit_test(normed_rows_too_wide_for_shared_memory_are_decoded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
