/* Attention under a mask. Keys that no token sees are NaN. So are the values of long hidden runs,
 * which spoil the result unless they are skipped. */
#include "conformance/op_codec.h"
#include "conformance/op_device.h"
#include "conformance/op_reference.h"

#include "kernels/ops/attention/signature.h"
#include "support/random.h"

#include <gpuhal/codec.h>

#include <math.h>
#include <string.h>

/* Any tile or step of a kernel that touches what is seen ends within this many places. */
enum { REACH = 600 };

typedef enum pattern { CAUSAL, BIASED, SCATTERED, RUNS, UNMASKED, PIERCED, APART } pattern;

typedef struct mask_case {
    pattern pattern;
    uint64_t head_size, heads, kv_heads, capacity, tokens;
    uint64_t sequences; /* default: 1 */
    float soft_cap;
    spacing gaps;
    bool has_sinks, has_alibi, is_quantised;
} mask_case;

static double mask_value(fixture *f, const mask_case *c, uint64_t token, uint64_t place) {
    const bool is_past = place + c->tokens <= c->capacity - c->capacity / 8 + token;
    switch (c->pattern) {
    case CAUSAL:
        return is_past && place >= token / 2 ? 0 : -INFINITY;
    case BIASED:
        return is_past ? random_normal(&f->random) : -INFINITY;
    case SCATTERED: /* the second token sees nothing */
        return token != 1 && random_below(&f->random, 4) == 0 ? 0 : -INFINITY;
    case RUNS: /* as of three conversations in one cache */
        return place % (3 * REACH) < 100 && place / 17 % 3 == token % 3 ? 0 : -INFINITY;
    case PIERCED: /* most tiles are all zeros, and a few are but for one token's bias */
        return !is_past || place == 3                         ? -INFINITY
               : place == 130 + token * 8 && token % 21 == 10 ? 9
                                                              : 0;
    case APART: /* three conversations, each in a third of the cache */
        return place * 3 / c->capacity != token * 3 / c->tokens ? -INFINITY
               : c->has_alibi                                   ? -(double)(place % 50)
                                                                : 0;
    default:
        return 0;
    }
}

static void spoil_unseen(const mask_case *c, const tensor *mask, tensor *keys, tensor *values) {
    bool *seen = fixture_allocate(mask->fixture, c->capacity);
    for (uint64_t i = 0; i < mask->count; i++)
        seen[i % c->capacity] |= tensor_get(mask, i) != -INFINITY;
    for (uint64_t row = 0; row < keys->rows; row++) {
        const uint64_t place = row / c->kv_heads % c->capacity;
        const uint64_t into_run = place % (3 * REACH);
        if (!seen[place])
            memset(tensor_row(keys, row), 0xff, keys->row_size);
        if ((c->pattern == RUNS && into_run > 100 + REACH && into_run < 2 * REACH) ||
            (c->pattern == APART && place * 3 / c->capacity == 1))
            memset(tensor_row(values, row), 0xff, values->row_size);
    }
    tensor_upload(keys);
    tensor_upload(values);
}

/* The same rows in Q8_0. The first tensor is left holding their decoded values. */
static tensor *quantise(tensor *floats, shape dimensions) {
    tensor *blocks = tensor_create(floats->fixture, GPUHAL_TYPE_Q8_0, dimensions, PACKED);
    for (uint64_t row = 0; row < floats->rows; row++) {
        assert_ok(gpuhal_quantize(
            NULL, GPUHAL_DESC(gpuhal_quantize_desc, .type = GPUHAL_TYPE_Q8_0,
                              .count = floats->columns, .input = tensor_row(floats, row),
                              .output = tensor_row(blocks, row), .output_size = blocks->row_size)));
        host_decode(GPUHAL_TYPE_Q8_0, tensor_row(blocks, row), tensor_row(floats, row),
                    floats->columns);
    }
    return blocks;
}

static void expect(const mask_case *c, const tensor *mask, const tensor *queries,
                   const tensor *keys, const tensor *values, const tensor *sinks, tensor *output) {
    const uint64_t size = c->head_size;
    const double *q = reference_values(queries, 0, queries->count);
    const double *k = reference_values(keys, 0, keys->count);
    const double *v = reference_values(values, 0, values->count);
    const double *biases = reference_values(mask, 0, mask->count);
    double *scores = fixture_allocate(mask->fixture, (c->capacity + 1) * sizeof *scores);
    for (uint64_t row = 0; row < queries->rows; row++) {
        const uint64_t token = row / c->heads;
        const uint64_t first = (token % c->sequences * c->capacity * c->kv_heads +
                                row % c->heads * c->kv_heads / c->heads) *
                               size;
        for (uint64_t i = 0; i < c->capacity; i++) {
            scores[i] = reference_dot(q + row * size, k + first + i * c->kv_heads * size, size) /
                        sqrt((double)size);
            if (c->soft_cap != 0)
                scores[i] = c->soft_cap * tanh(scores[i] / c->soft_cap);
            scores[i] += biases[token * c->capacity + i] *
                         (c->has_alibi ? reference_slope(row % c->heads, c->heads) : 1);
        }
        scores[c->capacity] = sinks ? tensor_get(sinks, row % c->heads) : -INFINITY;
        reference_softmax(scores, c->capacity + 1);
        for (uint64_t i = 0; i < c->capacity; i++)
            for (uint64_t j = 0; j < size; j++)
                output->expected[row * size + j] +=
                    scores[i] * v[first + i * c->kv_heads * size + j];
    }
}

/* The second conversation's values are NaN, so its outputs must be. */
static void excuse_spoilt(const mask_case *c, tensor *output) {
    tensor_download(output);
    for (uint64_t i = 0; i < output->count; i++)
        if (i / c->head_size / c->heads * 3 / c->tokens == 1) {
            assert_true(isnan(tensor_get(output, i)));
            tensor_set(output, i, output->expected[i]);
        }
    tensor_upload(output);
}

static tensor *make_mask(fixture *f, const mask_case *c, spacing gaps) {
    tensor *mask = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(c->capacity, c->tokens), gaps);
    for (uint64_t i = 0; i < mask->count; i++)
        tensor_set(mask, i, mask_value(f, c, i / c->capacity, i % c->capacity));
    tensor_upload(mask);
    return mask;
}

static void check_mask(fixture *f, mask_case c) {
    begin_case("pattern %d, %d heads of %d over %d, capacity %d, %d tokens, spacing %d", c.pattern,
               (int)c.heads, (int)c.head_size, (int)c.kv_heads, (int)c.capacity, (int)c.tokens,
               (int)c.gaps);
    c.sequences += !c.sequences;
    const tensor *mask = make_mask(f, &c, c.pattern == PIERCED ? PACKED : STRIDED);
    tensor *sequences = tensor_create(f, GPUHAL_TYPE_I32, SHAPE(c.tokens), PACKED);
    for (uint64_t token = 0; token < c.tokens; token++)
        tensor_set(sequences, token, (double)(token % c.sequences));
    tensor_upload(sequences);
    const shape heads = SHAPE(c.head_size, c.heads, c.tokens);
    const shape cache = SHAPE(c.head_size, c.kv_heads, c.capacity, c.sequences);
    const tensor *queries = tensor_random(f, GPUHAL_TYPE_F32, heads, c.gaps, 2);
    const gpuhal_type floats = c.is_quantised ? GPUHAL_TYPE_F32 : GPUHAL_TYPE_F16;
    tensor *keys = tensor_random(f, floats, cache, c.gaps, 1);
    tensor *values = tensor_random(f, floats, cache, c.gaps, 1);
    tensor *cached_keys = c.is_quantised ? quantise(keys, cache) : keys;
    tensor *cached_values = c.is_quantised ? quantise(values, cache) : values;
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, heads, c.gaps);
    tensor *summary = tensor_create(
        f, GPUHAL_TYPE_I32, SHAPE(GPUHAL_MASK_SUMMARY_LENGTH(c.capacity), c.tokens), STRIDED);
    const tensor *sinks =
        c.has_sinks ? tensor_random(f, GPUHAL_TYPE_F32, SHAPE(c.heads), STRIDED, 5) : NULL;
    expect(&c, mask, queries, keys, values, sinks, output);
    spoil_unseen(&c, mask, cached_keys, cached_values);

    gpuhal_attention_desc desc = {
        sizeof desc,
        .flags = GPUHAL_ATTENTION_NON_CAUSAL,
        .soft_cap = c.soft_cap,
        .cache = {cached_keys->view, cached_values->view,
                  .sequences = view_of(c.sequences > 1 ? sequences : NULL)},
        .queries = queries->view,
        .output = output->view,
        .sinks = view_of(sinks),
        .alibi = c.has_alibi ? REFERENCE_ALIBI : 0};
    if (c.pattern != UNMASKED) {
        desc.flags = 0;
        desc.mask = mask->view;
        desc.mask_summary = summary->view;
        assert_ok(gpuhal_op_mask_summary(
            f->queue, GPUHAL_DESC(gpuhal_mask_summary_desc, mask->view, summary->view)));
    }
    note_kernels(f, GPUHAL_OP_ATTENTION, &desc);
    assert_ok(gpuhal_op_attention(f->queue, &desc));
    if (c.pattern == APART)
        excuse_spoilt(&c, output);
    tensor_check(output, ATTENTION_BOUND);
    /* With `sequences`, no repair hides a kernel's own NaN. */
    if (c.tokens > 1 && c.sequences == 1 && c.pattern != APART && c.pattern != UNMASKED) {
        desc.cache.sequences = sequences->view;
        assert_ok(gpuhal_op_attention(f->queue, &desc));
        tensor_check(output, ATTENTION_BOUND);
    }
    tensor_download(summary); /* for its guards */
}

static void every_pattern_matches(fixture *f) {
    static const uint64_t sizes[] = {19, 64, 128, 256};
    for (pattern p = CAUSAL; p <= UNMASKED; p++)
        for (size_t s = 0; s < GHAL_COUNT(sizes); s++) {
            check_mask(f, (mask_case){p, sizes[s], 4, 2, 150, 1, .gaps = PADDED});
            check_mask(f, (mask_case){p, sizes[s], 3, 1, 131, 19, .soft_cap = s % 2 ? 1.5f : 0});
        }
}

static void prompts_with_narrow_heads_are_masked(fixture *f) {
    for (pattern p = CAUSAL; p <= UNMASKED; p++)
        check_mask(f, (mask_case){p, 24, 3, 1, 200, 25});
}

static void a_prompt_finds_a_lone_bias(fixture *f) {
    require_speed(f);
    for (uint64_t size = 64; size <= 256; size *= 2)
        check_mask(f, (mask_case){PIERCED, size, 256 / size, 1, 1600, 130});
}

static void each_token_reads_its_own_sequence(fixture *f) {
    for (pattern p = CAUSAL; p <= UNMASKED; p++)
        check_mask(f, (mask_case){p, 64, 4, 2, 70, 7, .sequences = 3, .gaps = SWAPPED});
}

static void a_conversations_nan_stays_its_own(fixture *f) {
    check_mask(f, (mask_case){APART, 64, 4, 2, 100, 3});
    check_mask(f, (mask_case){APART, 128, 2, 1, 700, 7, .soft_cap = 2});
    check_mask(f, (mask_case){APART, 64, 11, 1, 200, 14, .has_sinks = true});
    check_mask(f, (mask_case){APART, 64, 6, 2, 200, 9, .has_alibi = true});
    check_mask(f, (mask_case){APART, 64, 4, 1, 200, 9, .is_quantised = true});
}

/* Past 8,192 places the summary takes a second round. */
static void hidden_tiles_are_skipped(fixture *f) {
    check_mask(f, (mask_case){RUNS, 64, 4, 1, 9100, 1});
    check_mask(f, (mask_case){RUNS, 32, 2, 1, 3700, 9});
    check_mask(f, (mask_case){RUNS, 5, 1, 1, 9100, 3});
    check_mask(f, (mask_case){CAUSAL, 32, 2, 1, 9500, 2});
}

static void model_sized_masks_match(fixture *f) {
    require_gpu(f);
    check_mask(f, (mask_case){CAUSAL, 128, 32, 8, 8448, 1});
    check_mask(f, (mask_case){RUNS, 128, 32, 8, 4096, 4});
    check_mask(f, (mask_case){CAUSAL, 128, 32, 8, 768, 8, .sequences = 8});
    check_mask(f, (mask_case){SCATTERED, 96, 24, 8, 700, 16, .sequences = 3});
    for (pattern p = CAUSAL; p <= UNMASKED; p++) {
        check_mask(f, (mask_case){p, 128, 8, 2, 512, 300});
        check_mask(f, (mask_case){p, 64, 3, 1, 3700, 50, .soft_cap = 2});
    }
}

static void expect_summary(const tensor *mask, uint64_t token, tensor *summary) {
    uint32_t *words = fixture_allocate(mask->fixture, summary->columns * sizeof *words);
    uint32_t zeros = 0;
    for (uint32_t place = 0; place < mask->columns; place++) {
        const double bias = tensor_get(mask, token * mask->columns + place);
        zeros += bias == 0;
        if (bias == -INFINITY)
            continue;
        words[0] = words[1] ? words[0] : place;
        words[1] = place + 1;
        words[MASK_HEADER + place / MASK_TILE / 32] |= 1u << place / MASK_TILE % 32;
    }
    words[2] = zeros != words[1] - words[0];
    for (uint64_t i = 0; i < summary->columns; i++)
        summary->expected[token * summary->columns + i] = (int32_t)words[i];
}

/* Attention would be right, but slow, with one that said too much was seen. */
static void a_summary_is_exact(fixture *f) {
    static const uint64_t capacities[] = {48, 131, 2064, 10384};
    for (size_t i = 0; i < 2 * GHAL_COUNT(capacities); i++)
        for (pattern p = CAUSAL; p <= RUNS; p++) {
            begin_case("case %zu, pattern %d", i, p);
            const mask_case c = {p, .capacity = capacities[i / 2], .tokens = 3};
            const tensor *mask = make_mask(f, &c, i % 2 ? STRIDED : PADDED);
            tensor *summary =
                tensor_create(f, GPUHAL_TYPE_I32,
                              SHAPE(GPUHAL_MASK_SUMMARY_LENGTH(c.capacity), c.tokens), STRIDED);
            for (uint64_t token = 0; token < c.tokens; token++)
                expect_summary(mask, token, summary);
            assert_ok(gpuhal_op_mask_summary(
                f->queue, GPUHAL_DESC(gpuhal_mask_summary_desc, mask->view, summary->view)));
            tensor_check_exact(summary);
        }
}

/* Bits that no summary has, as if it were stale. */
static void any_summary_stays_within_the_cache(fixture *f) {
    enum { SIZE = 64, CAPACITY = 70 };
    const tensor *cache = tensor_random(f, GPUHAL_TYPE_F16, SHAPE(SIZE, 1, CAPACITY), PACKED, 1);
    const tensor *mask = tensor_random(f, GPUHAL_TYPE_F16, SHAPE(CAPACITY), PACKED, 0);
    const tensor *summary = tensor_of_ids(f, SHAPE(4), PACKED, (int32_t[]){0, -1, -1, -1});
    const tensor *queries = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(SIZE), PACKED, 0);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(SIZE), PACKED);
    for (uint64_t i = 0; i < cache->count; i++)
        output->expected[i % SIZE] += tensor_get(cache, i) / CAPACITY;
    assert_ok(gpuhal_op_attention(
        f->queue, GPUHAL_DESC(gpuhal_attention_desc, .cache = {cache->view, cache->view},
                              .queries = queries->view, .output = output->view, .mask = mask->view,
                              .mask_summary = summary->view)));
    tensor_check(output, ATTENTION_BOUND);
}

static void small_cases_are_masked(fixture *f) {
    check_mask(f, (mask_case){SCATTERED, 6, 2, 1, 70, 3, .gaps = STRIDED});
}

SWEEP(op_mask, TEST(small_cases_are_masked), TEST(every_pattern_matches),
      TEST(prompts_with_narrow_heads_are_masked), TEST(a_prompt_finds_a_lone_bias),
      TEST(each_token_reads_its_own_sequence), TEST(a_conversations_nan_stays_its_own),
      TEST(hidden_tiles_are_skipped), TEST(model_sized_masks_match), TEST(a_summary_is_exact),
      TEST(any_summary_stays_within_the_cache))
