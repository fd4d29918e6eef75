/* The CPU matmul's inner loops, on every instruction set, against float64. */
#include "support/check.h"

#include "backends/cpu/ops/loops.h"
#include "codec/decode.h"
#include "codec/interleaved.h"
#include "platform/numbers.h"
#include "support/random.h"
#include "support/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS = 1024, MOST_TOKENS = 9, MOST_SPANS = MOST_COLUMNS / GHAL_CPU_SPAN };

static _Alignas(64) float inputs[MOST_TOKENS][MOST_COLUMNS];
static _Alignas(64) float sums[GHAL_CPU_BATCH_TOKENS][GHAL_CPU_PANEL_ROWS];
static _Alignas(64) uint8_t workspace[GHAL_CPU_WORKSPACE_SIZE];
static ghal_cpu_span spans[MOST_SPANS][MOST_TOKENS];
static ghal_cpu_group remainders[MOST_TOKENS][MOST_COLUMNS / 32];

typedef struct shape {
    uint32_t columns, rows, tokens;
    bool interleaved;
} shape;

/* Whole numbers, with 127 in every group, so that rounding to 8 bits loses nothing. */
static void fill_exact_inputs(uint32_t columns, uint64_t seed) {
    memset(inputs, 0, sizeof inputs);
    for (size_t token = 0; token < MOST_TOKENS; token++) {
        for (size_t i = 0; i < columns; i++) {
            float code = i % 32 == token ? 127 : (float)random_below(&seed, 255) - 127;
            inputs[token][i] = ldexpf(code, -(int)((i / 32 + token) % 3));
        }
    }
}

static void multiply(const ghal_cpu_loops *loops, bool by_spans, gpuhal_type type, const void *rows,
                     shape size) {
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    const void *prepared[MOST_TOKENS];
    memset(spans, 0xff, sizeof spans);
    memset(remainders, 0xff, sizeof remainders);
    memset(sums, 0xff, sizeof sums);
    memset(workspace, 0xff, sizeof workspace);
    for (size_t token = 0; token < size.tokens; token++) {
        prepared[token] = by_spans ? (void *)&spans[0][token] : (void *)inputs[token];
        if (by_spans)
            loops->quantise_input(&(ghal_cpu_token){inputs[token], NULL, 1, size.columns},
                                  (ghal_cpu_span *)spans + token, MOST_TOKENS, remainders[token]);
    }
    const size_t row_size = (size_t)size.columns / info->block_weights * info->block_bytes;
    const ghal_interleaved matrix = {type, row_size, malloc(size.rows * row_size)};
    assert_non_null(matrix.memory);
    if (size.interleaved)
        ghal_interleaved_write(&matrix, rows, 0, size.rows * row_size);
    else
        memcpy(matrix.memory, rows, size.rows * row_size);
    const ghal_cpu_product product = {type,          size.columns, size.rows,       size.tokens,
                                      matrix.memory, row_size,     prepared,        MOST_TOKENS,
                                      sums,          workspace,    size.interleaved};
    (by_spans ? loops->by_spans(type) : loops->by_floats)(&product);
    free(matrix.memory);
}

static double relative_error(const test_weights *weights, shape size) {
    double errors = 0, squares = 0;
    for (size_t token = 0; token < size.tokens; token++) {
        for (size_t row = 0; row < size.rows; row++) {
            double expected = 0;
            for (size_t i = 0; i < size.columns; i++)
                expected += (double)weights->values[row * size.columns + i] * inputs[token][i];
            errors += pow(ghal_cpu_sums_of(sums, token)[row] * weights->scale - expected, 2);
            squares += expected * expected;
        }
    }
    return sqrt(errors / squares);
}

/* Returns how many loops it ran. */
static int check_loops(bool by_spans, gpuhal_type type, const test_weights *weights, shape size,
                       double bound) {
    int ran = 0;
    for (ghal_isa isa = 0; isa < GHAL_ISA_COUNT; isa++) {
        const ghal_cpu_loops *loops = ghal_cpu_loops_for(isa);
        if (!ghal_isa_available(isa) || ((by_spans || size.interleaved) && !loops->by_spans(type)))
            continue;
        multiply(loops, by_spans, type, weights->data, size);
        double error = relative_error(weights, size);
        if (!(error <= bound))
            fail_msg("%s on %s, %u by %u for %u tokens: the error is %g",
                     gpuhal_type_get_info(type)->name, ghal_isa_name(isa), size.columns, size.rows,
                     size.tokens, error);
        ran++;
    }
    return ran;
}

static int check_every_type(bool by_spans) {
    static const shape shapes[] = {{256, 32, 1},       {545, 7, 2},        {990, 17, 4},
                                   {700, 29, 9},       {545, 32, 1, true}, {700, 16, 3, true},
                                   {990, 32, 9, true}, {512, 64, 1, true}, {288, 48, 1, true},
                                   {288, 61, 1}};
    int ran = 0;
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        for (size_t s = 0; s < GHAL_COUNT(shapes); s++) {
            shape size = shapes[s];
            size.columns = (uint32_t)ghal_round_up(
                size.columns, gpuhal_type_get_info(weight_types[t])->block_weights);
            test_weights weights = weights_make(weight_types[t], size.columns, size.rows, s);
            fill_exact_inputs(size.columns, t);
            ran += check_loops(by_spans, weight_types[t], &weights, size, 1e-5);
            weights_free(&weights);
        }
    }
    return ran;
}

static void skip_without_integer_loops(void) {
    if (ghal_isa_capped(NULL) == GHAL_ISA_BASELINE)
        skip_because("this CPU has no integer loops");
}

static void float_loops_are_precise(void **state) {
    (void)state;
    assert_true(check_every_type(false) >= WEIGHT_TYPE_COUNT);
}

static void integer_loops_lose_nothing_but_the_rounding(void **state) {
    (void)state;
    skip_without_integer_loops();
    assert_true(check_every_type(true) > 0);
}

/* Each weight is as large as its type allows, and each input 127 with the sign that adds up. */
static void the_largest_codes_do_not_saturate(void **state) {
    (void)state;
    skip_without_integer_loops();
    static const struct {
        gpuhal_type type;
        uint8_t codes;
        size_t from, to; /* in a block */
    } cases[] = {{GPUHAL_TYPE_Q5_0, 0xff, 2, 22},   {GPUHAL_TYPE_Q4_0, 0xff, 2, 18},
                 {GPUHAL_TYPE_Q8_0, 0x80, 2, 34},   {GPUHAL_TYPE_Q4_K, 0xff, 16, 144},
                 {GPUHAL_TYPE_Q5_K, 0xff, 16, 176}, {GPUHAL_TYPE_Q6_K, 0xff, 0, 192},
                 {GPUHAL_TYPE_IQ4_XS, 0, 8, 136},   {GPUHAL_TYPE_MXFP4, 0x77, 1, 17}};
    for (size_t i = 0; i < (size_t)MOST_TOKENS * 256; i++)
        inputs[i / 256][i % 256] = i / 256 % 2 ? 127 : -127;
    for (size_t c = 0; c < GHAL_COUNT(cases); c++) {
        test_weights weights = weights_make(cases[c].type, 256, 8, c);
        for (size_t at = 0; at < weights.size;
             at += gpuhal_type_get_info(cases[c].type)->block_bytes)
            memset((uint8_t *)weights.data + at + cases[c].from, cases[c].codes,
                   cases[c].to - cases[c].from);
        ghal_decode(cases[c].type, weights.data, 2048, 1, GPUHAL_TYPE_F32, weights.values);
        assert_true(check_loops(true, cases[c].type, &weights, (shape){256, 8, 2}, 1e-5) > 0);
        assert_true(check_loops(true, cases[c].type, &weights, (shape){256, 8, 5}, 1e-5) > 0);
        weights_free(&weights);
    }
}

/* A product of two normal values has tails like those of a gated layer's output. */
static void inputs_with_outliers_stay_within_the_bound(void **state) {
    (void)state;
    skip_without_integer_loops();
    uint64_t seed = 3;
    for (size_t token = 0; token < MOST_TOKENS; token++)
        for (size_t i = 0; i < MOST_COLUMNS; i++)
            inputs[token][i] = random_normal(&seed) * random_normal(&seed);
    test_weights weights = weights_make(GPUHAL_TYPE_Q4_K, MOST_COLUMNS, 32, 1);
    assert_true(check_loops(true, GPUHAL_TYPE_Q4_K, &weights,
                            (shape){MOST_COLUMNS, 32, MOST_TOKENS}, 1e-2) > 0);
    weights_free(&weights);
}

/* With 8 bits alone, the outlier's neighbours would be out by about 1.3e-2 of the whole. */
static int check_outlier_in_each_group(gpuhal_type type, shape size) {
    size.columns = (uint32_t)ghal_round_up(size.columns, gpuhal_type_get_info(type)->block_weights);
    test_weights weights = weights_make(type, size.columns, size.rows, type);
    uint64_t seed = 5;
    int ran = 0;
    for (size_t group = 0; group < size.columns / 32; group++) {
        for (size_t token = 0; token < size.tokens; token++) {
            for (size_t i = 0; i < size.columns; i++)
                inputs[token][i] = random_normal(&seed);
            inputs[token][32 * group + (group + 16 * token) % 32] = token ? -300 : 300;
        }
        ran += check_loops(true, type, &weights, size, 2e-3);
    }
    weights_free(&weights);
    return ran;
}

static void products_keep_the_neighbours_of_an_outlier(void **state) {
    (void)state;
    skip_without_integer_loops();
    int ran = 0;
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        ran += check_outlier_in_each_group(weight_types[t], (shape){352, 64, 1, true});
        ran += check_outlier_in_each_group(weight_types[t], (shape){352, 29, 2});
        ran += check_outlier_in_each_group(weight_types[t], (shape){352, 29, 9});
    }
    assert_true(ran > 0);
}

/* The last token's input is `value` and zeros. */
static float product_with(const ghal_cpu_loops *loops, const test_weights *weights, uint32_t tokens,
                          float value) {
    memset(inputs, 0, sizeof inputs);
    inputs[tokens - 1][70] = value;
    multiply(loops, true, GPUHAL_TYPE_Q8_0, weights->data, (shape){256, 1, tokens});
    return sums[tokens - 1][0];
}

static void rounding_hides_no_nan_and_makes_none(void **state) {
    (void)state;
    skip_without_integer_loops();
    test_weights weights = weights_make(GPUHAL_TYPE_Q8_0, 256, 1, 1);
    for (ghal_isa isa = GHAL_ISA_BASELINE + 1; isa < GHAL_ISA_COUNT; isa++) {
        if (!ghal_isa_available(isa))
            continue;
        const ghal_cpu_loops *loops = ghal_cpu_loops_for(isa);
        for (uint32_t tokens = 1; tokens <= 4; tokens++) { /* the matvec, then the tiled matmul */
            assert_true(isnan(product_with(loops, &weights, tokens, NAN)));
            assert_true(!isfinite(product_with(loops, &weights, tokens, -INFINITY)));
            assert_true(fabsf(product_with(loops, &weights, tokens, 1e-42f)) < 1e-40f);
            assert_true(product_with(loops, &weights, tokens, 0) == 0);
        }
    }
    weights_free(&weights);
}

static void check_gate(const ghal_cpu_loops *loops, bool gelu, float start) {
    for (int i = 0; i < 32; i++) {
        sums[0][i] = 2;
        sums[1][i] = start * (1 + (float)i / 32);
    }
    loops->apply_gate(sums[0], sums[1], 32, gelu);
    for (int i = 0; i < 32; i++) {
        double x = sums[1][i];
        double expected = gelu ? x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)))
                               : 2 * x / (1 + exp(-x));
        assert_true(fabs(sums[0][i] - expected) <= 2e-6 * fabs(expected) + 1e-9);
    }
}

static void activations_hold_over_the_whole_range(void **state) {
    (void)state;
    for (ghal_isa isa = 0; isa < GHAL_ISA_COUNT; isa++)
        for (int i = 0; ghal_isa_available(isa) && i < 4 * 120; i++)
            check_gate(ghal_cpu_loops_for(isa), i % 2, ldexpf(i / 2 % 2 ? 1 : -1, i / 4 - 10));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float_loops_are_precise),
        cmocka_unit_test(integer_loops_lose_nothing_but_the_rounding),
        cmocka_unit_test(the_largest_codes_do_not_saturate),
        cmocka_unit_test(inputs_with_outliers_stay_within_the_bound),
        cmocka_unit_test(products_keep_the_neighbours_of_an_outlier),
        cmocka_unit_test(rounding_hides_no_nan_and_makes_none),
        cmocka_unit_test(activations_hold_over_the_whole_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
