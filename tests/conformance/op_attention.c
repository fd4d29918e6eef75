/* Attention. Cache places that no token may see hold NaN, as fresh device memory might. */
#include "conformance/op_codec.h"
#include "conformance/op_device.h"
#include "conformance/op_reference.h"

#include "support/random.h"

#include <math.h>
#include <string.h>

typedef struct attention_case {
    uint64_t head_size, heads, kv_heads, capacity, tokens;
    const int32_t *positions; /* default: consecutive, from `first` */
    int32_t first;
    uint64_t sequence_count; /* with `sequences`; default: 1 */
    const int32_t *sequences;
    const int32_t *lengths;
    bool non_causal;
    uint32_t window;
    float scale, soft_cap;
    float deviation; /* of the queries; default: 2, so that some places matter more than others */
    uint64_t loud_from; /* unless zero, the keys from this place on are a hundred times larger */
    float sink;         /* unless zero, place 0 has this score, and a value of zeros */
    spacing gaps;
} attention_case;

/* The places from `begin` up to `end`, counted through all sequences. */
typedef struct span {
    int64_t begin, end;
} span;

static int64_t position_of(const attention_case *c, uint64_t token) {
    return c->positions ? c->positions[token] : c->first + (int64_t)token;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static span visible_span(const attention_case *c, uint64_t token) {
    int64_t position = position_of(c, token);
    int64_t sequence = c->sequences ? c->sequences[token] : 0;
    int64_t capacity = (int64_t)c->capacity;
    if (position < 0 || position >= capacity || sequence < 0 ||
        sequence >= (int64_t)c->sequence_count)
        return (span){0, 0};
    int64_t reach = c->window ? c->window : capacity;
    int64_t begin = position - smaller(position, reach - 1);
    int64_t end = smaller(position + (c->non_causal ? reach : 1), capacity);
    if (c->lengths)
        end = smaller(end, c->lengths[sequence]);
    return (span){sequence * capacity + begin, sequence * capacity + (end > begin ? end : begin)};
}

/* Fills the places that some token sees, and keeps their values in `expected`. */
static tensor *make_cache(fixture *f, const attention_case *c, uint64_t loud_from) {
    tensor *cache =
        tensor_create(f, GPUHAL_TYPE_F16,
                      SHAPE(c->head_size, c->kv_heads, c->capacity, c->sequence_count), c->gaps);
    bool *filled = fixture_allocate(f, cache->rows);
    for (uint64_t token = 0; token < c->tokens; token++) {
        span seen = visible_span(c, token);
        memset(filled + seen.begin * c->kv_heads, true, (seen.end - seen.begin) * c->kv_heads);
    }
    float values[GPUHAL_MAX_HEAD_SIZE];
    for (uint64_t row = 0; row < cache->rows; row++) {
        if (!filled[row])
            continue;
        const float deviation = loud_from && row / c->kv_heads >= loud_from ? 100 : 1;
        for (uint64_t i = 0; i < c->head_size; i++)
            values[i] = random_normal(&f->random) * deviation;
        host_encode(GPUHAL_TYPE_F16, values, tensor_row(cache, row), c->head_size);
        host_decode(GPUHAL_TYPE_F16, tensor_row(cache, row), values, c->head_size);
        for (uint64_t i = 0; i < c->head_size; i++)
            cache->expected[row * c->head_size + i] = values[i];
    }
    tensor_upload(cache);
    return cache;
}

static void make_sink(const attention_case *c, tensor *queries, tensor *keys, tensor *values) {
    for (uint64_t row = 0; row < queries->rows; row++)
        tensor_set(queries, row * c->head_size, 1);
    for (uint64_t i = 0; i < c->kv_heads * c->head_size; i++) {
        tensor_set(keys, i, i % c->head_size ? 0 : c->sink * sqrt((double)c->head_size));
        tensor_set(values, i, 0);
        keys->expected[i] = tensor_get(keys, i);
        values->expected[i] = 0;
    }
    tensor_upload(queries);
    tensor_upload(keys);
    tensor_upload(values);
}

static void expect_attention(const attention_case *c, const tensor *queries, const double *keys,
                             const double *values, double *output) {
    uint64_t size = c->head_size;
    uint64_t step = size * c->kv_heads;
    double scale = c->scale != 0 ? c->scale : 1 / sqrt((double)size);
    double *scores = fixture_allocate(queries->fixture, c->capacity * sizeof *scores);
    const double *query = reference_values(queries, 0, queries->count);
    for (uint64_t row = 0; row < queries->rows; row++, query += size, output += size) {
        span seen = visible_span(c, row / c->heads);
        uint64_t count = seen.end - seen.begin;
        uint64_t first = seen.begin * step + row % c->heads * c->kv_heads / c->heads * size;
        for (uint64_t i = 0; i < count; i++) {
            scores[i] = scale * reference_dot(query, keys + first + i * step, size);
            if (c->soft_cap != 0)
                scores[i] = c->soft_cap * tanh(scores[i] / c->soft_cap);
        }
        reference_softmax(scores, count);
        for (uint64_t i = 0; i < count; i++)
            for (uint64_t j = 0; j < size; j++)
                output[j] += scores[i] * values[first + i * step + j];
    }
}

static gpuhal_view optional_ids(fixture *f, uint64_t count, const int32_t *ids) {
    return view_of(ids ? tensor_of_ids(f, SHAPE(count), STRIDED, ids) : NULL);
}

static void check_attention(fixture *f, attention_case c) {
    begin_case("%d heads of %d over %d, capacity %d, %d tokens from %d, window %u, spacing %d",
               (int)c.heads, (int)c.head_size, (int)c.kv_heads, (int)c.capacity, (int)c.tokens,
               (int)position_of(&c, 0), c.window, (int)c.gaps);
    c.sequence_count = c.sequence_count ? c.sequence_count : 1;
    int32_t *positions = fixture_allocate(f, c.tokens * sizeof *positions);
    for (uint64_t token = 0; token < c.tokens; token++)
        positions[token] = (int32_t)position_of(&c, token);
    shape dimensions = SHAPE(c.head_size, c.heads, c.tokens);
    tensor *queries =
        tensor_random(f, GPUHAL_TYPE_F32, dimensions, c.gaps, c.deviation != 0 ? c.deviation : 2);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, dimensions, c.gaps);
    tensor *keys = make_cache(f, &c, c.loud_from);
    tensor *values = make_cache(f, &c, 0);
    if (c.sink != 0)
        make_sink(&c, queries, keys, values);
    gpuhal_attention_desc desc = {
        .struct_size = sizeof desc,
        .flags = c.non_causal ? GPUHAL_ATTENTION_NON_CAUSAL : 0,
        .window = c.window,
        .scale = c.scale,
        .soft_cap = c.soft_cap,
        .cache = {keys->view, values->view, optional_ids(f, c.tokens, positions),
                  optional_ids(f, c.tokens, c.sequences)},
        .queries = queries->view,
        .output = output->view,
        .lengths = optional_ids(f, c.sequence_count, c.lengths),
    };
    note_kernels(f, GPUHAL_OP_ATTENTION, &desc);
    assert_ok(gpuhal_op_attention(f->queue, &desc));
    expect_attention(&c, queries, keys->expected, values->expected, output->expected);
    tensor_check(output, ATTENTION_BOUND);
}

static void every_head_size_class_matches(fixture *f) {
    static const uint64_t sizes[] = {1, 7, 16, 32, 33, 64, 80, 96, 127, 128, 129, 192, 255, 256};
    for (size_t i = 0; i < GHAL_COUNT(sizes); i++) {
        check_attention(f, (attention_case){sizes[i], 4, 2, 150, 1, .first = 141});
        check_attention(f, (attention_case){sizes[i], 2, 1, 80, 35, .first = 37});
        check_attention(f, (attention_case){sizes[i], 3, 3, 9, 9, .gaps = STRIDED});
    }
}

static void grouped_heads_share_their_cache(fixture *f) {
    static const uint64_t groups[] = {1, 2, 3, 4, 7, 8, 17};
    for (size_t i = 0; i < GHAL_COUNT(groups); i++)
        for (uint64_t size = 64; size <= 128; size *= 2) {
            uint64_t heads = 2 * groups[i];
            check_attention(f,
                            (attention_case){size, heads, 2, 70, 1, .first = 69, .gaps = SWAPPED});
            check_attention(f,
                            (attention_case){size, heads, 2, 40, 17, .first = 3, .gaps = PADDED});
        }
}

/* Runs a case as one token at its last position, and as a batch, at three head sizes. */
static void check_decode_and_prefill(fixture *f, attention_case c) {
    static const uint64_t sizes[] = {24, 64, 128};
    for (size_t i = 0; i < GHAL_COUNT(sizes); i++) {
        c.head_size = sizes[i];
        check_attention(f, c);
        attention_case last = c;
        last.first += (int32_t)c.tokens - 1;
        last.tokens = 1;
        check_attention(f, last);
    }
}

static void a_window_hides_distant_places(fixture *f) {
    static const uint32_t windows[] = {1, 2, 32, 77, 4096, UINT32_MAX};
    for (size_t i = 0; i < GHAL_COUNT(windows); i++)
        for (int non_causal = 0; non_causal < 2; non_causal++)
            check_decode_and_prefill(f, (attention_case){0, 2, 1, 140, 37, .first = 60,
                                                         .window = windows[i],
                                                         .non_causal = non_causal});
}

static void scores_are_scaled_and_capped(fixture *f) {
    check_decode_and_prefill(f, (attention_case){0, 4, 2, 90, 40, .scale = 0.03f});
    check_decode_and_prefill(f, (attention_case){0, 4, 2, 90, 40, .soft_cap = 1.5f});
    check_decode_and_prefill(f, (attention_case){0, 4, 2, 90, 40, .first = 50, .scale = 0.3f,
                                                 .soft_cap = 5, .window = 45});
}

/* The exponentials overflow unless the maximum comes off first. */
static void large_scores_do_not_overflow(fixture *f) {
    check_decode_and_prefill(f, (attention_case){0, 4, 2, 90, 40, .deviation = 60});
    check_decode_and_prefill(f,
                             (attention_case){0, 4, 2, 90, 40, .deviation = 1000, .soft_cap = 2});
}

/* The output is then all of weights that would be subnormal as halves, beside the sink's 1. */
static void places_behind_a_sink_keep_their_weights(fixture *f) {
    for (uint64_t tokens = 1; tokens <= 40; tokens += 39)
        check_attention(
            f, (attention_case){64, 4, 1, 250, tokens, .first = 200, .deviation = 1, .sink = 15});
}

/* A kernel that rounds queries to f16 has to bring them into its range first. */
static void queries_may_be_beyond_f16(fixture *f) {
    check_decode_and_prefill(f,
                             (attention_case){0, 2, 1, 20, 18, .scale = 1e-7f, .deviation = 1e6f});
}

/* The first position's key and value are too large for f16, and one head's query picks it. */
static void a_sequence_outlives_a_huge_key_and_value(fixture *f) {
    enum { SIZE = 64, HEADS = 2, TOKENS = 2 };
    tensor *stored = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(SIZE, 1, TOKENS), PACKED, 1);
    tensor *queries = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(SIZE, HEADS, TOKENS), PACKED, 1);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(SIZE, HEADS, TOKENS), PACKED);
    tensor_set(stored, 0, 70000);
    for (uint64_t row = 0; row < queries->rows; row++) {
        tensor_set(queries, row * SIZE, row % HEADS ? -1 : 1);
        uint64_t chosen = row % HEADS ? row / HEADS : 0;
        for (uint64_t i = 0; i < SIZE; i++)
            output->expected[row * SIZE + i] = fmin(tensor_get(stored, chosen * SIZE + i), 65504);
    }
    tensor_upload(stored);
    tensor_upload(queries);
    const gpuhal_kv_cache cache = {
        tensor_create(f, GPUHAL_TYPE_F16, SHAPE(SIZE, 1, TOKENS), PACKED)->view,
        tensor_create(f, GPUHAL_TYPE_F16, SHAPE(SIZE, 1, TOKENS), PACKED)->view,
        optional_ids(f, TOKENS, (int32_t[]){0, 1})};
    assert_ok(
        gpuhal_op_kv_store(f->queue, GPUHAL_DESC(gpuhal_kv_store_desc, .cache = cache,
                                                 .keys = stored->view, .values = stored->view)));
    assert_ok(gpuhal_op_attention(f->queue,
                                  GPUHAL_DESC(gpuhal_attention_desc, .cache = cache,
                                              .queries = queries->view, .output = output->view)));
    tensor_check(output, ATTENTION_BOUND);
}

static void non_causal_tokens_see_the_filled_length(fixture *f) {
    static const int32_t length = 71;
    check_decode_and_prefill(f, (attention_case){0, 4, 2, 90, 33, .non_causal = true});
    check_decode_and_prefill(
        f, (attention_case){0, 4, 2, 90, 33, .non_causal = true, .lengths = &length});
}

/* The tokens are in no order. Some are idle, and sequence 3 is empty when lengths are given. */
static void sequences_stay_apart_and_idle_tokens_give_zeros(fixture *f) {
    enum { CAPACITY = 300, SEQUENCES = 4, TOKENS = 45 };
    static const int32_t lengths[SEQUENCES] = {CAPACITY, 131, 64, 0};
    static const uint64_t sizes[] = {20, 64, 128};
    static const uint64_t token_counts[] = {6, TOKENS};
    int32_t positions[TOKENS] = {CAPACITY - 1, -1, CAPACITY, 5, 5, 0};
    int32_t sequences[TOKENS] = {0, 1, 1, -1, SEQUENCES, 3};
    for (int token = 6; token < TOKENS; token++) {
        positions[token] = (int32_t)random_below(&f->random, 200);
        sequences[token] = (int32_t)random_below(&f->random, SEQUENCES);
    }
    for (size_t s = 0; s < GHAL_COUNT(sizes); s++)
        for (size_t t = 0; t < GHAL_COUNT(token_counts); t++)
            for (int form = 0; form < 3; form++)
                check_attention(
                    f, (attention_case){sizes[s], 4, 1, CAPACITY, token_counts[t], positions,
                                        .sequence_count = SEQUENCES, .sequences = sequences,
                                        .lengths = form ? lengths : NULL, .non_causal = form == 2});
}

/* A GPU has a kernel for prompts, whose thread blocks take over a hundred rows. */
static void prompts_match(fixture *f) {
    enum { TOKENS = 75 };
    static const int32_t length = 171;
    require_speed(f);
    int32_t scattered[TOKENS];
    for (int token = 0; token < TOKENS; token++)
        scattered[token] = token % 7 ? (int32_t)random_below(&f->random, 30) * 50 + 9 : -1;
    for (uint64_t size = 40; size <= 128; size += size < 64 ? 24 : 32) {
        check_attention(f, (attention_case){size, 6, 2, 300, 200, .gaps = SWAPPED});
        check_attention(f,
                        (attention_case){size, 4, 1, 1300, TOKENS, .first = 1200, .deviation = 60});
        check_attention(
            f, (attention_case){size, 1, 1, 500, 260, .first = 131, .window = 90, .scale = -0.1f});
        check_attention(f, (attention_case){size, 3, 1, 200, TOKENS, .lengths = &length,
                                            .non_causal = true, .soft_cap = 3, .gaps = PADDED});
        check_attention(f, (attention_case){size, 2, 1, 1500, TOKENS, scattered, .window = 20});
    }
}

/* A kernel may round its queries where the keys are small, but not past there. */
static void a_prompt_notices_keys_that_grow(fixture *f) {
    require_speed(f);
    for (uint64_t size = 64; size <= 256; size *= 2)
        check_attention(f, (attention_case){size, 4, 1, 500, 75, .first = 420, .deviation = 1,
                                            .loud_from = 330});
}

/* Their ends fall inside a thread block's rows. The third is of no sequence. */
static void several_prompts_share_a_batch(fixture *f) {
    enum { TOKENS = 110, EACH = 23 };
    static const int32_t order[] = {1, 0, -1, 2, 1};
    require_speed(f);
    int32_t positions[TOKENS];
    int32_t sequences[TOKENS];
    for (int token = 0; token < TOKENS; token++) {
        positions[token] = token * 3 / EACH * 40 + token % EACH;
        sequences[token] = order[token / EACH];
    }
    for (uint64_t size = 48; size <= 192; size *= 2)
        check_attention(f,
                        (attention_case){size, 10, 2, 600, TOKENS, positions, .sequence_count = 3,
                                         .sequences = sequences, .window = size * 2});
}

/* One class of head size, since a software device takes long to compile each. */
static void prompts_with_narrow_heads_match(fixture *f) {
    enum { TOKENS = 40 };
    int32_t positions[TOKENS];
    int32_t sequences[TOKENS];
    for (int token = 0; token < TOKENS; token++) {
        positions[token] = token % 7 ? (int32_t)random_below(&f->random, 90) : -1;
        sequences[token] = token % 3;
    }
    check_attention(f, (attention_case){24, 6, 2, 90, TOKENS, .deviation = 60, .gaps = PADDED});
    check_attention(f, (attention_case){32, 2, 1, 600, 17, .first = 570, .soft_cap = 3});
    check_attention(f, (attention_case){32, 2, 1, 90, TOKENS, positions, .sequence_count = 3,
                                        .sequences = sequences, .window = 20});
}

static void a_batch_may_end_in_idle_tokens(fixture *f) {
    int32_t positions[70];
    for (int token = 0; token < 70; token++)
        positions[token] = token < 21 ? 10 + token : -1;
    check_attention(f, (attention_case){128, 4, 1, 64, 70, positions});
    check_attention(f, (attention_case){128, 4, 1, 2048, 1, positions + 21});
}

static void long_contexts_are_split_correctly(fixture *f) {
    static const int32_t lasts[] = {0, 255, 256, 1500, 4098};
    for (size_t i = 0; i < GHAL_COUNT(lasts); i++)
        check_attention(f, (attention_case){64, 4, 1, 4099, 1, .first = lasts[i]});
    check_attention(f, (attention_case){128, 8, 2, 1100, 3, .first = 1023});
    check_attention(f, (attention_case){19, 2, 1, 5000, 2, .first = 4500, .window = 700});
    check_attention(f, (attention_case){64, 2, 1, 1200, 34, .first = 1100});
}

/* Enough heads and tokens to fill a device without splits, though most are idle to save time. Tuned
 * kernels decline the odd head size. */
static void a_batch_sees_the_whole_of_a_long_context(fixture *f) {
    enum { CAPACITY = 32768, TOKENS = 256 };
    require_speed(f);
    int32_t positions[TOKENS];
    for (int token = 0; token < TOKENS; token++)
        positions[token] = token == TOKENS - 1 ? CAPACITY - 1 : -1;
    check_attention(f, (attention_case){127, 1, 1, CAPACITY, TOKENS, positions});
}

/* The same for the tuned kernels. To keep the cache small its places overlap. It is zeros and then
 * ones, so a query of zeros, which weighs all places alike, gives one half. */
static void a_quarter_of_a_million_positions_all_count(fixture *f) {
    enum { SIZE = 72, STEP = 8, CAPACITY = 1 << 18, TOKENS = 16, F16_ONE = 0x3c00 };
    require_speed(f);
    tensor *memory =
        tensor_create(f, GPUHAL_TYPE_F16, SHAPE((uint64_t)CAPACITY * STEP + SIZE), PACKED);
    uint16_t *halves = tensor_row(memory, 0);
    for (uint64_t i = 0; i < memory->count; i++)
        halves[i] = i < memory->count / 2 ? 0 : F16_ONE;
    tensor_upload(memory);
    gpuhal_view cache = gpuhal_view_3d(memory->view.buffer, memory->view.offset, GPUHAL_TYPE_F16,
                                       SIZE, 1, CAPACITY);
    cache.strides[2] = STEP * sizeof *halves;
    int32_t positions[TOKENS];
    for (int token = 0; token < TOKENS; token++)
        positions[token] = token ? -1 : CAPACITY - 1;
    tensor *queries = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(SIZE, 1, TOKENS), PACKED, 0);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(SIZE, 1, TOKENS), PACKED);
    for (int i = 0; i < SIZE; i++)
        output->expected[i] = 0.5;
    const gpuhal_attention_desc desc = {sizeof desc,
                                        .cache = {cache, cache, optional_ids(f, TOKENS, positions)},
                                        .queries = queries->view, .output = output->view};
    note_kernels(f, GPUHAL_OP_ATTENTION, &desc);
    assert_ok(gpuhal_op_attention(f->queue, &desc));
    tensor_check(output, ATTENTION_BOUND);
}

/* A software device splits this cache, and has room for only some tokens' splits at once. */
static void a_long_cache_takes_its_tokens_in_batches(fixture *f) {
    enum { CAPACITY = 8193, TOKENS = 260, HEADS = 32 };
    if (f->info->kind != GPUHAL_DEVICE_SOFTWARE)
        skip_because("only a software device splits the cache for so many tokens");
    int32_t positions[TOKENS];
    int32_t sequences[TOKENS];
    for (int token = 0; token < TOKENS; token++) {
        positions[token] = token % 16 == 1 ? token / 16 : -1;
        sequences[token] = token % 3;
    }
    check_attention(f, (attention_case){256, HEADS, 1, CAPACITY, TOKENS, positions,
                                        .sequence_count = 2, .sequences = sequences});
}

static void model_sized_attention_matches(fixture *f) {
    require_gpu(f);
    check_attention(f, (attention_case){128, 32, 8, 8320, 1, .first = 8200});
    check_attention(f, (attention_case){128, 32, 8, 8320, 1, .first = 100, .gaps = SWAPPED});
    check_attention(f, (attention_case){128, 32, 8, 512, 300});
}

static void small_cases_match_whole_and_split(fixture *f) {
    check_attention(f, (attention_case){19, 2, 1, 9, 2, .first = 7, .gaps = STRIDED});
    check_attention(f, (attention_case){6, 1, 1, 300, 1, .first = 299});
}

SWEEP(op_attention, TEST(small_cases_match_whole_and_split), TEST(every_head_size_class_matches),
      TEST(grouped_heads_share_their_cache), TEST(a_window_hides_distant_places),
      TEST(scores_are_scaled_and_capped), TEST(large_scores_do_not_overflow),
      TEST(places_behind_a_sink_keep_their_weights), TEST(queries_may_be_beyond_f16),
      TEST(a_sequence_outlives_a_huge_key_and_value), TEST(non_causal_tokens_see_the_filled_length),
      TEST(sequences_stay_apart_and_idle_tokens_give_zeros), TEST(prompts_match),
      TEST(a_prompt_notices_keys_that_grow), TEST(several_prompts_share_a_batch),
      TEST(prompts_with_narrow_heads_match), TEST(a_batch_may_end_in_idle_tokens),
      TEST(long_contexts_are_split_correctly), TEST(a_batch_sees_the_whole_of_a_long_context),
      TEST(a_quarter_of_a_million_positions_all_count),
      TEST(a_long_cache_takes_its_tokens_in_batches), TEST(model_sized_attention_matches))
