/* The attention kernels that real models' shapes get on each generation of card. */
#include "support/check.h"

#include "ops/attention.h"

extern const ghal_rule ghal_cuda_attention_rule;

typedef struct card {
    uint32_t major, units, shared_kib;
} card;

static const card turing = {7, 40, 64}, ada = {8, 128, 99}, hopper = {9, 132, 227};

/* 32 heads on 8, over an F16 cache. */
static void check_route(card c, uint32_t size, uint32_t capacity, uint32_t tokens,
                        uint32_t sequences, const char *expected) {
    const gpuhal_device_info info = {.compute_units = c.units,
                                     .compute_major = c.major,
                                     .max_shared_size = c.shared_kib << 10,
                                     .max_bindings = GPUHAL_MAX_BINDINGS};
    static char numbers; /* explaining never reads a buffer */
    const ghal_tensor heads = ghal_tensor_packed(NULL, 0, size, 32, tokens);
    ghal_tensor rows = ghal_tensor_packed(NULL, 0, size, 8, capacity);
    rows.type = gpuhal_type_get_info(GPUHAL_TYPE_F16);
    const ghal_attention attention = {
        {rows, rows, .sequences.buffer = sequences > 1 ? (gpuhal_buffer *)&numbers : NULL,
         .capacity = capacity, .sequence_count = sequences},
        heads,
        heads,
        .args = {.head_size = size, .heads_per_kv = 4, .window = capacity}};
    char kernel[64] = "";
    const ghal_op op = {.info = &info, .text = kernel, .text_size = sizeof kernel};
    assert_true(ghal_cuda_attention_rule.attention_pair.test(&op, &attention));
    assert_int_equal(ghal_cuda_attention_rule.attention_pair.launch(&op, &attention), GPUHAL_OK);
    assert_string_equal(kernel, expected);
}

static void only_long_contexts_need_a_second_kernel_on_hopper(void **state) {
    (void)state;
    check_route(hopper, 128, 768, 1, 1, "attention_128_by_8");
    check_route(hopper, 128, 768, 3, 3, "attention_128_by_4");
    check_route(hopper, 128, 768, 8, 8, "attention_128_by_2");
    check_route(hopper, 128, 768, 32, 32, "attention_128");
    check_route(hopper, 128, 8448, 1, 1, "attention_128_by_8");
    check_route(hopper, 128, 30208, 1, 1, "attention_128+attention_merge");
    check_route(ada, 128, 256, 1, 1, "attention_128");
    check_route(ada, 128, 768, 1, 1, "attention_128+attention_merge");
}

static void prompts_take_their_kernel_where_it_fits(void **state) {
    (void)state;
    check_route(hopper, 128, 512, 512, 4, "prefill_128");
    check_route(hopper, 256, 512, 512, 1, "prefill_256");
    check_route(hopper, 128, 4096, 16, 1, "prefill_128+attention_merge");
    check_route(hopper, 128, 8192, 16, 1, "prefill_128+attention_merge");
    check_route(ada, 128, 512, 512, 1, "prefill_128");
    check_route(ada, 256, 512, 512, 1, "attention_256");
    check_route(turing, 256, 512, 512, 1, "attention_256");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_long_contexts_need_a_second_kernel_on_hopper),
        cmocka_unit_test(prompts_take_their_kernel_where_it_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
