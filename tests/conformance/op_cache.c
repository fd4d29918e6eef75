/* Caches of every type, with pages and without: tokens are stored, and then attended to. What is
 * never stored stays NaN. */
#include "conformance/op_codec.h"
#include "conformance/op_device.h"
#include "conformance/op_reference.h"

#include "support/random.h"

#include <math.h>
#include <string.h>

enum { SEQUENCES = 2, SPARE_PAGES = 2 };
enum { SINKS = 1, ALIBI = 2, LOG_SUMS = 4, MASK = 8, LATENT = 16, HOLES = 32, RING = 64 };

typedef struct cache_case {
    gpuhal_type key_type, value_type;
    uint64_t key_size, value_size, heads, kv_heads, length;
    uint64_t page_size; /* zero for none */
    int with;
    uint32_t window;
    spacing gaps;
} cache_case;

typedef struct cache {
    cache_case c;
    tensor *keys, *values, *pages;
    uint64_t capacity;
} cache;

/* The second sequence shares the first's first page. */
static tensor *deal_pages(fixture *f, const cache_case *c, uint64_t each, uint64_t count) {
    int32_t *ids = fixture_allocate(f, each * SEQUENCES * sizeof *ids);
    for (uint64_t i = 0; i < each * SEQUENCES; i++)
        ids[i] = (int32_t)(count - 1 - (c->with & RING ? i / each * 2 + i % each % 2 : i));
    if (!(c->with & RING))
        ids[each] = ids[0];
    if (c->with & HOLES) {
        ids[1] = -1;
        ids[each - 1] = (int32_t)count;
        ids[each + 2] = INT32_MAX;
    }
    return tensor_of_ids(f, SHAPE(each, SEQUENCES), STRIDED, ids);
}

static cache make_cache(fixture *f, cache_case c) {
    cache made = {c, .capacity = c.length + 3};
    shape n = SHAPE(c.key_size, c.kv_heads, made.capacity, SEQUENCES);
    if (c.page_size) {
        const uint64_t each = ghal_divide_up(c.length, c.page_size);
        made.capacity = each * c.page_size;
        n.n[2] = c.page_size;
        n.n[3] = (c.with & RING ? 2 : each) * SEQUENCES + SPARE_PAGES;
        made.pages = deal_pages(f, &c, each, n.n[3]);
    }
    made.keys = tensor_create(f, c.key_type, n, c.gaps);
    n.n[0] = c.value_size;
    made.values = c.with & LATENT ? NULL : tensor_create(f, c.value_type, n, c.gaps);
    return made;
}

/* The first of a position's rows, or -1 if it has none. */
static int64_t row_of(const cache *k, int64_t sequence, int64_t position) {
    const int64_t *n = (const int64_t *)k->keys->view.shape;
    if (position < 0 || position >= (int64_t)k->capacity || sequence < 0 || sequence >= SEQUENCES)
        return -1;
    const int64_t page =
        k->pages ? (int64_t)tensor_get(k->pages, sequence * k->pages->columns + position / n[2])
                 : sequence;
    return page < 0 || page >= n[3] ? -1 : (page * n[2] + position % n[2]) * n[1];
}

/* Of a row's largest value. Q4_0 has one step fewer on one side. */
static double rounding_of(gpuhal_type type) {
    return type == GPUHAL_TYPE_Q4_0   ? 1.01 / 8
           : type == GPUHAL_TYPE_Q8_0 ? 0.6 / 127
           : type == GPUHAL_TYPE_BF16 ? 0x1p-8
           : type == GPUHAL_TYPE_F16  ? 0x1p-11
                                      : PRECISE_BOUND;
}

/* Holds the rows to `expected`, where one of zeros must be untouched. They then replace it. */
static void check_stored(tensor *t) {
    tensor_download(t);
    float stored[GPUHAL_MAX_KEY_SIZE];
    for (uint64_t row = 0; row < t->rows; row++) {
        double *wanted = t->expected + row * t->columns;
        double peak = 0;
        for (uint64_t i = 0; i < t->columns; i++)
            peak = fmax(peak, fabs(wanted[i]));
        host_decode(t->view.type, tensor_row(t, row), stored, t->columns);
        for (uint64_t i = 0; i < t->columns; i++) {
            if (peak == 0 ? !isnan(stored[i])
                          : !(fabs(stored[i] - wanted[i]) <= peak * rounding_of(t->view.type)))
                fail_case("column %d of row %d is %g, not %g", (int)i, (int)row, stored[i],
                          wanted[i]);
            wanted[i] = peak == 0 ? 0 : stored[i];
        }
    }
}

/* The last two tokens are idle. A ring is given only what it can hold. */
static void store(fixture *f, const cache *k, int32_t sequence) {
    const cache_case *c = &k->c;
    const uint64_t first = c->with & RING ? c->length - c->window - 2 : sequence * c->page_size;
    const uint64_t tokens = c->length - first + 2;
    int32_t *positions = fixture_allocate(f, 2 * tokens * sizeof *positions);
    int32_t *sequences = positions + tokens;
    for (uint64_t i = 0; i < tokens; i++) {
        positions[i] = i + 2 == tokens ? (int32_t)k->capacity : (int32_t)((first + i) % c->length);
        sequences[i] = i + 1 == tokens ? SEQUENCES : sequence;
    }
    const gpuhal_type type = GPUHAL_TYPE_F32;
    tensor *keys = tensor_random(f, type, SHAPE(c->key_size, c->kv_heads, tokens), STRIDED, 1);
    tensor *values = tensor_random(f, type, SHAPE(c->value_size, c->kv_heads, tokens), PACKED, 1);
    tensor *queries = tensor_random(f, type, SHAPE(c->key_size, 3, tokens), PADDED, 1);
    const gpuhal_kv_store_desc desc = {sizeof desc,
                                       GPUHAL_KV_STORE_ROTATE,
                                       {k->keys->view, view_of(k->values),
                                        tensor_of_ids(f, SHAPE(tokens), PACKED, positions)->view,
                                        tensor_of_ids(f, SHAPE(tokens), PACKED, sequences)->view},
                                       keys->view,
                                       view_of(k->values ? values : NULL),
                                       {GPUHAL_ROPE_NEOX, 24},
                                       queries->view,
                                       .pages = view_of(k->pages)};
    queries->expected = reference_values(queries, 0, queries->count);
    for (uint64_t row = 0; row < queries->rows - 2 * (uint64_t)3; row++) {
        const uint64_t token = row / 3;
        reference_rotate(&desc.rotation, NULL, positions[token],
                         queries->expected + row * c->key_size, c->key_size);
    }
    for (uint64_t row = 0; row < keys->rows; row++) {
        const uint64_t token = row / c->kv_heads;
        const int64_t at = row_of(k, sequences[token], positions[token]);
        if (at < 0)
            continue;
        double *key = k->keys->expected + (at + row % c->kv_heads) * c->key_size;
        memcpy(key, reference_values(keys, row * c->key_size, c->key_size),
               c->key_size * sizeof *key);
        reference_rotate(&desc.rotation, NULL, positions[token], key, c->key_size);
        for (uint64_t i = 0; k->values && i < c->value_size; i++)
            k->values->expected[(at + row % c->kv_heads) * c->value_size + i] =
                tensor_get(values, row * c->value_size + i);
    }
    note_kernels(f, GPUHAL_OP_KV_STORE, &desc);
    assert_ok(gpuhal_op_kv_store(f->queue, &desc));
    tensor_check(queries, PRECISE_BOUND);
}

/* Returns the log-sum-exp. */
static double expect_head(const cache *k, int32_t sequence, int32_t position, uint64_t head,
                          const double *query, double sink, double *output) {
    const cache_case *c = &k->c;
    const tensor *values = k->values ? k->values : k->keys;
    double total = exp(sink);
    for (int32_t at = position; at >= 0 && (!c->window || position - at < (int32_t)c->window);
         at--) {
        if (row_of(k, sequence, at) < 0)
            continue;
        const uint64_t row = row_of(k, sequence, at) + head * c->kv_heads / c->heads;
        const double weight =
            exp(reference_dot(query, k->keys->expected + row * c->key_size, c->key_size) /
                    sqrt((double)c->key_size) -
                (c->with & ALIBI ? reference_slope(head, c->heads) : 0) * (position - at));
        total += weight;
        for (uint64_t i = 0; i < c->value_size; i++)
            output[i] += weight * values->expected[row * values->columns + i];
    }
    for (uint64_t i = 0; total > 0 && i < c->value_size; i++)
        output[i] /= total;
    return log(total);
}

/* Says what the positions did, with distances for ALiBi. */
static void add_mask(fixture *f, const cache *k, const int32_t *positions, uint64_t tokens,
                     gpuhal_attention_desc *desc) {
    tensor *mask = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(k->capacity, tokens), PACKED);
    for (uint64_t i = 0; i < mask->count; i++) {
        const int32_t position = positions[i / k->capacity];
        const double ahead = (double)(i % k->capacity) - position;
        tensor_set(mask, i, ahead > 0 ? -INFINITY : k->c.with & ALIBI ? ahead : 0);
    }
    tensor_upload(mask);
    desc->cache.positions.buffer = NULL;
    desc->mask = mask->view;
    desc->mask_summary =
        tensor_create(f, GPUHAL_TYPE_I32, SHAPE(GPUHAL_MASK_SUMMARY_LENGTH(k->capacity), tokens),
                      PACKED)
            ->view;
    assert_ok(gpuhal_op_mask_summary(
        f->queue, GPUHAL_DESC(gpuhal_mask_summary_desc, desc->mask, desc->mask_summary)));
}

static void attend(fixture *f, const cache *k) {
    enum { TOKENS = 5 };
    const cache_case *c = &k->c;
    const int32_t last = (int32_t)c->length - 1;
    const int32_t positions[TOKENS] = {last, last, last - 1, c->with & RING ? last - 2 : 0, last};
    const int32_t sequences[TOKENS] = {0, 1, 1, 0, -1};
    const gpuhal_type type = GPUHAL_TYPE_F32;
    tensor *queries = tensor_random(f, type, SHAPE(c->key_size, c->heads, TOKENS), PACKED, 2);
    tensor *output = tensor_create(f, type, SHAPE(c->value_size, c->heads, TOKENS), STRIDED);
    tensor *sinks = c->with & SINKS ? tensor_random(f, type, SHAPE(c->heads), STRIDED, 3) : NULL;
    tensor *log_sums = tensor_create(f, type, SHAPE(c->heads, TOKENS), STRIDED);
    gpuhal_attention_desc desc = {
        sizeof desc,
        .window = c->window,
        .cache = {k->keys->view, k->values ? k->values->view : transposed_view(k->keys, 0),
                  tensor_of_ids(f, SHAPE(TOKENS), PACKED, positions)->view,
                  tensor_of_ids(f, SHAPE(TOKENS), PACKED, sequences)->view},
        .queries = queries->view,
        .output = output->view,
        .sinks = view_of(sinks),
        .log_sum_exp = view_of(c->with & LOG_SUMS ? log_sums : NULL),
        .alibi = c->with & ALIBI ? REFERENCE_ALIBI : 0,
        .pages = view_of(k->pages)};
    desc.cache.values.shape[0] = c->value_size;
    if (c->with & MASK)
        add_mask(f, k, positions, TOKENS, &desc);
    for (uint64_t row = 0; row < queries->rows; row++)
        log_sums->expected[row] =
            expect_head(k, sequences[row / c->heads], positions[row / c->heads], row % c->heads,
                        reference_values(queries, row * c->key_size, c->key_size),
                        sinks ? tensor_get(sinks, row % c->heads) : -INFINITY,
                        output->expected + row * c->value_size);
    note_kernels(f, GPUHAL_OP_ATTENTION, &desc);
    assert_ok(gpuhal_op_attention(f->queue, &desc));
    tensor_check(output, ATTENTION_BOUND);
    tensor_download(log_sums);
    for (uint64_t i = 0; c->with & LOG_SUMS && i < log_sums->count; i++) {
        const double found = tensor_get(log_sums, i), wanted = log_sums->expected[i];
        if (found != wanted && !(fabs(found - wanted) <= ATTENTION_BOUND))
            fail_case("log-sum-exp %d is %g, not %g", (int)i, found, wanted);
    }
}

static void check_cache(fixture *f, cache_case c) {
    begin_case("%s %d and %s %d, %d positions in pages of %d, options %d",
               gpuhal_type_get_info(c.key_type)->name, (int)c.key_size,
               gpuhal_type_get_info(c.value_type)->name, (int)c.value_size, (int)c.length,
               (int)c.page_size, c.with);
    const cache k = make_cache(f, c);
    for (int32_t sequence = 0; sequence < SEQUENCES; sequence++)
        store(f, &k, sequence);
    check_stored(k.keys);
    if (k.values)
        check_stored(k.values);
    attend(f, &k);
}

#define F16 GPUHAL_TYPE_F16
#define Q8_0 GPUHAL_TYPE_Q8_0
#define Q4_0 GPUHAL_TYPE_Q4_0

static const gpuhal_type types[] = {F16, Q8_0, Q4_0, GPUHAL_TYPE_BF16, GPUHAL_TYPE_F32};

static void every_pair_of_types_is_stored_and_read(fixture *f) {
    for (size_t i = 0; i < GHAL_COUNT(types) * GHAL_COUNT(types); i++)
        check_cache(f, (cache_case){types[i % 5], types[i / 5], 64, i % 3 ? 64 : 96, 6, 2, 40,
                                    i % 2 * 16, .gaps = i % 4 < 2 ? STRIDED : SWAPPED});
    check_cache(f, (cache_case){GPUHAL_TYPE_BF16, GPUHAL_TYPE_BF16, 64, 64, 6, 2, 40});
}

static void pages_of_any_size_are_followed(fixture *f) {
    for (uint64_t size = 1; size <= 256; size *= 4)
        check_cache(f, (cache_case){F16, Q8_0, size == 4 ? 40 : 128, 32, 4, 1, 700, size});
}

/* Heads that fill each size of tuned kernel, and that leave part of it empty. */
static void equal_heads_of_each_size_are_read(fixture *f) {
    static const uint64_t sizes[] = {32, 96, 128, 160, 256};
    for (size_t i = 0; i < 3 * GHAL_COUNT(sizes); i++)
        check_cache(f, (cache_case){types[i % 3], types[i / 5], sizes[i % 5], sizes[i % 5], 4, 1,
                                    i % 4 ? 90 : 530, i % 2 ? 0 : 8, i % 2 ? MASK : HOLES});
}

static void a_page_outside_the_pool_is_never_touched(fixture *f) {
    for (size_t i = 0; i < GHAL_COUNT(types); i++)
        check_cache(f, (cache_case){types[i], types[i], 32, 32, 2, 2, 70, 16, HOLES | LOG_SUMS});
}

static void a_window_needs_only_a_ring_of_pages(fixture *f) {
    check_cache(f, (cache_case){Q8_0, Q8_0, 64, 64, 4, 2, 1000, 32, RING | SINKS, 40});
}

static void sinks_alibi_and_log_sums_match_in_every_mix(fixture *f) {
    for (int with = 1; with < LATENT; with++)
        check_cache(f, (cache_case){F16, F16, 64, 64, 6, 2, with % 3 ? 30 : 600, 0, with});
    check_cache(f, (cache_case){F16, F16, 30, 18, 5, 1, 300, 0, SINKS | ALIBI, 200, STRIDED});
}

/* So many heads make a few tokens a prompt. */
static void prompts_have_pages_sinks_and_log_sums(fixture *f) {
    require_speed(f);
    for (uint64_t size = 64; size <= 256; size *= 2) {
        check_cache(f, (cache_case){F16, F16, size, size, 60, 1, 200, 8, HOLES | SINKS | LOG_SUMS});
        check_cache(f, (cache_case){F16, F16, size, size, 60, 1, 530, 0, MASK | SINKS | LOG_SUMS});
    }
}

/* So many kv heads leave a GPU one or two splits for each token. */
static void many_kv_heads_have_pages_sinks_and_log_sums(fixture *f) {
    require_gpu(f);
    for (uint64_t kv_heads = 8; kv_heads <= 16; kv_heads *= 2)
        check_cache(
            f, (cache_case){F16, F16, 128, 128, 32, kv_heads, 700, 16, HOLES | SINKS | LOG_SUMS});
}

static void many_latent_heads_share_a_long_cache(fixture *f) {
    require_speed(f);
    check_cache(f, (cache_case){F16, F16, 576, 512, 20, 1, 700, 16, LATENT | HOLES | LOG_SUMS});
    check_cache(f, (cache_case){Q8_0, Q8_0, 320, 256, 20, 1, 700, 0, LATENT | MASK | SINKS});
}

static void values_may_be_a_part_of_the_keys(fixture *f) {
    for (size_t i = 0; i < 3; i++)
        check_cache(f, (cache_case){types[i], types[i], GPUHAL_MAX_KEY_SIZE, GPUHAL_MAX_VALUE_SIZE,
                                    5, 1, 150, i * 32, i ? LATENT : LATENT | MASK});
}

/* As when a cache is shifted. */
static void small_cases_of_quantised_keys_turn_in_place(fixture *f) {
    static const int32_t shifts[] = {-5, 0, 1000};
    for (size_t i = 1; i < 3; i++) {
        begin_case("type %zu", i);
        const tensor *given = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(96, 2, 3, 2), PACKED, 1);
        tensor *keys = tensor_create(f, types[i], SHAPE(96, 2, 3, 2), STRIDED);
        assert_ok(gpuhal_op_convert(f->queue,
                                    GPUHAL_DESC(gpuhal_convert_desc, 0, given->view, keys->view)));
        keys->expected = reference_values(given, 0, given->count);
        check_stored(keys);
        const gpuhal_rope_desc desc = {sizeof desc,
                                       {GPUHAL_ROPE_NEOX, 80},
                                       keys->view,
                                       keys->view,
                                       tensor_of_ids(f, SHAPE(3), PACKED, shifts)->view};
        for (uint64_t row = 0; row < keys->rows; row++) {
            const uint64_t token = row / 2 % 3;
            reference_rotate(&desc.rotation, NULL, shifts[token], keys->expected + row * 96, 96);
        }
        assert_ok(gpuhal_op_rope(f->queue, &desc));
        check_stored(keys);
    }
}

static void small_cases_saturate_a_block_or_spoil_it(fixture *f) {
    tensor *given = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(64), PACKED, 1);
    tensor_set(given, 3, -1e30);
    tensor_set(given, 40, NAN);
    tensor_upload(given);
    tensor *keys = tensor_create(f, Q8_0, SHAPE(64), PACKED);
    const tensor *position = tensor_of_ids(f, SHAPE(1), PACKED, &(int32_t){0});
    assert_ok(
        gpuhal_op_kv_store(f->queue, GPUHAL_DESC(gpuhal_kv_store_desc,
                                                 .cache = {keys->view, .positions = position->view},
                                                 .keys = given->view)));
    tensor_download(keys);
    float stored[64];
    host_decode(Q8_0, tensor_row(keys, 0), stored, 64);
    assert_true(fabsf(stored[3] + 65504) < 64 && stored[4] == 0 && isnan(stored[40]));
}

static void small_cases_are_paged(fixture *f) {
    check_cache(f, (cache_case){Q8_0, Q4_0, 32, 64, 2, 1, 14, 4, HOLES | SINKS | ALIBI | LOG_SUMS});
    check_cache(f, (cache_case){GPUHAL_TYPE_BF16, F16, 32, 16, 2, 1, 5, 0, LATENT | MASK | ALIBI});
}

SWEEP(op_cache, TEST(small_cases_are_paged), TEST(small_cases_of_quantised_keys_turn_in_place),
      TEST(small_cases_saturate_a_block_or_spoil_it), TEST(every_pair_of_types_is_stored_and_read),
      TEST(pages_of_any_size_are_followed), TEST(equal_heads_of_each_size_are_read),
      TEST(a_page_outside_the_pool_is_never_touched), TEST(a_window_needs_only_a_ring_of_pages),
      TEST(sinks_alibi_and_log_sums_match_in_every_mix),
      TEST(prompts_have_pages_sinks_and_log_sums),
      TEST(many_kv_heads_have_pages_sinks_and_log_sums), TEST(many_latent_heads_share_a_long_cache),
      TEST(values_may_be_a_part_of_the_keys))
