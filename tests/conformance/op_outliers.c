/* Matmul on activations with outliers. An outlier that meets an ordinary weight swamps the product
 * and hides any error, so these add little to it, and the other columns decide the result. */
#include "conformance/op_product.h"

#include "support/random.h"
#include "support/weights.h"

#include <math.h>

enum { COLUMNS = 4096, ROWS = 48 };

static const uint64_t token_counts[] = {1, 3, 8, 40};

/* `count` outliers, from column `first` and `step` apart, all within half of a row. */
typedef struct pattern {
    uint64_t first, step, count;
    float size;
} pattern;

static const pattern patterns[] = {
    {5, 127, 16, 1000}, /* spread out */
    {64, 2, 16, 1000},  /* all in one group of 32 */
    {256, 33, 8, 1000}, /* one in each group of a block of 256 */
    {2047, 1, 1, 1000}, /* alone, at the end */
    {0, 129, 16, 30},   {1030, 1, 16, 30}, {31, 100, 16, 8},
};

static float *random_tokens(fixture *f, uint64_t tokens) {
    float *input = fixture_allocate(f, tokens * COLUMNS * sizeof *input);
    for (uint64_t i = 0; i < tokens * COLUMNS; i++)
        input[i] = random_normal(&f->random);
    return input;
}

/* Most types hold no weight near zero. So the matrix's halves are equal, and each outlier has its
 * negative in the other half. The tokens take the patterns in turn, from `first`. */
static float *tokens_with_opposite_outliers(fixture *f, uint64_t tokens, size_t first) {
    float *input = random_tokens(f, tokens);
    for (uint64_t token = 0; token < tokens; token++) {
        const pattern *p = &patterns[(first + token) % GHAL_COUNT(patterns)];
        for (uint64_t i = 0; i < p->count; i++) {
            float *at = input + token * COLUMNS + p->first + i * p->step;
            at[0] = p->size * (i % 3 ? 1 : -0.7f);
            at[COLUMNS / 2] = -at[0];
        }
    }
    return input;
}

static void every_type_holds_the_bound(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        matrix m = matrix_repeating(f, weight_types[t], SHAPE(COLUMNS, ROWS), t % 2);
        for (size_t i = 0; i < GHAL_COUNT(token_counts); i++) {
            const uint64_t tokens = token_counts[i];
            for (size_t first = 0; first < GHAL_COUNT(patterns); first += tokens)
                check_product(f,
                              &(product){&m, tokens,
                                         .input = tokens_with_opposite_outliers(f, tokens, first)});
        }
    }
}

/* As in a trained model: the same channels of every token are large, and their weights small. */
static void check_channels(fixture *f, gpuhal_type type, const pattern *p, product like) {
    float *weights = random_tokens(f, ROWS);
    float *input = random_tokens(f, like.tokens);
    for (uint64_t i = 0; i < p->count; i++) {
        const uint64_t column = p->first + i * p->step;
        for (uint64_t row = 0; row < ROWS; row++)
            weights[row * COLUMNS + column] /= p->size;
        for (uint64_t token = 0; token < like.tokens; token++)
            input[token * COLUMNS + column] *= p->size;
    }
    matrix m = matrix_quantised(f, type, SHAPE(COLUMNS, ROWS), REPACKED, weights);
    like.weight = &m;
    like.input = input;
    check_product(f, &like);
}

static void large_channels_meet_small_weights(fixture *f) {
    static const gpuhal_type types[] = {GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_Q4_0, GPUHAL_TYPE_F16};
    for (size_t t = 0; t < GHAL_COUNT(types); t++)
        for (size_t p = 0; p < GHAL_COUNT(patterns); p++)
            for (size_t i = 0; i < GHAL_COUNT(token_counts); i++)
                check_channels(f, types[t], &patterns[p],
                               (product){.tokens = token_counts[i], (p + i) % 2 ? FUSE_NORM : 0});
}

/* Outliers only just large enough to matter are the hardest to tell from the rest. */
static void outliers_of_any_size_may_stand_among_equal_magnitudes(fixture *f) {
    enum { TOKENS = 8 };
    matrix m = matrix_repeating(f, GPUHAL_TYPE_Q8_0, SHAPE(COLUMNS, ROWS), REPACKED);
    float *input = fixture_allocate(f, sizeof(float[TOKENS][COLUMNS]));
    for (int size = 4; size <= 24; size++) {
        for (uint64_t i = 0; i < (uint64_t)TOKENS * COLUMNS; i++)
            input[i] =
                (random_below(&f->random, 2) ? 1.0f : -1.0f) * (1 + random_normal(&f->random) / 16);
        for (uint64_t i = 0; i < (uint64_t)TOKENS * 8; i++) {
            float *at = input + i / 8 * COLUMNS + i % 8 * 250;
            at[0] = (float)size * (1 - (float)(i % 8) / 32);
            at[COLUMNS / 2] = -at[0];
        }
        check_product(f, &(product){&m, TOKENS, .input = input});
    }
}

static void experts_hold_the_bound(fixture *f) {
    matrix m = matrix_repeating(f, GPUHAL_TYPE_Q4_K, SHAPE(COLUMNS, ROWS, 3), REPACKED);
    for (uint64_t tokens = 1; tokens <= 8; tokens += 7)
        check_product(f, &(product){&m, tokens, .slots = 2, .input_per_slot = true,
                                    .input = tokens_with_opposite_outliers(f, 2 * tokens, 0)});
}

static void the_cpu_gives_a_token_one_result_in_any_batch(fixture *f) {
    if (f->info->kind != GPUHAL_DEVICE_CPU)
        skip_because("a GPU's batches may take another kernel");
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        matrix m = matrix_random(f, weight_types[t], SHAPE(COLUMNS, ROWS), t % 2);
        const float *input = tokens_with_opposite_outliers(f, 13, t);
        const tensor *batch = check_product(f, &(product){&m, 13, .input = input});
        for (uint64_t first = 0, tokens = 1; first + tokens <= 13; first += tokens++) {
            const tensor *few =
                check_product(f, &(product){&m, tokens, .input = input + first * COLUMNS});
            for (uint64_t token = 0; token < tokens; token++) {
                double errors = 0, squares = 0;
                for (uint64_t row = 0; row < ROWS; row++) {
                    const double wanted = tensor_get(batch, (first + token) * ROWS + row);
                    errors += pow(tensor_get(few, token * ROWS + row) - wanted, 2);
                    squares += wanted * wanted;
                }
                if (!(sqrt(errors / squares) <= PRECISE_BOUND))
                    fail_case("%.3g from its result among 13 tokens", sqrt(errors / squares));
            }
        }
    }
}

SWEEP(op_outliers, TEST(every_type_holds_the_bound), TEST(large_channels_meet_small_weights),
      TEST(outliers_of_any_size_may_stand_among_equal_magnitudes), TEST(experts_hold_the_bound),
      TEST(the_cpu_gives_a_token_one_result_in_any_batch))
