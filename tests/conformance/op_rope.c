/* RoPE, alone and in the KV-cache store. */
#include "conformance/op_reference.h"

#include <math.h>
#include <string.h>

/* Half of f16's last place, which bounds the error of a stored key. */
#define F16_BOUND 0x1p-11

typedef struct rope_case {
    uint64_t head_size, heads;
    uint32_t dimensions;
    float base, position_scale;
    bool factors;
    spacing gaps;
} rope_case;

static const rope_case cases[] = {
    {2, 1, 0, 0, 0, false, PACKED},           {64, 3, 0, 0, 0, false, STRIDED},
    {128, 8, 0, 500000, 0, true, PACKED},     {80, 5, 32, 1e6f, 0.25f, false, SWAPPED},
    {37, 2, 18, 0, 0.3f, true, STRIDED},      {256, 2, 0, 10000, 0, false, PADDED},
    {128, 4, 64, 1e6f, 0.125f, true, PADDED},
};

static tensor *make_rotation(fixture *f, const rope_case *c, int style, gpuhal_rotation *rotation) {
    tensor *factors = NULL;
    if (c->factors) {
        uint64_t pairs = (c->dimensions ? c->dimensions : c->head_size) / 2;
        factors = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(pairs), STRIDED, 3);
        for (uint64_t i = 0; i < pairs; i++)
            tensor_set(factors, i, 1 + fabs(tensor_get(factors, i)));
        tensor_upload(factors);
    }
    *rotation = (gpuhal_rotation){(gpuhal_rope_style)style, c->dimensions, c->base,
                                  c->position_scale, view_of(factors)};
    return factors;
}

static void check_rope(fixture *f, const rope_case *c, int style, bool in_place,
                       tensor *positions) {
    shape dimensions = SHAPE(c->head_size, c->heads, positions->count);
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, dimensions, c->gaps, 100);
    tensor *output = in_place ? input : tensor_create(f, GPUHAL_TYPE_F32, dimensions, STRIDED);
    gpuhal_rope_desc desc = {.struct_size = sizeof desc,
                             .input = input->view,
                             .output = output->view,
                             .positions = positions->view};
    const tensor *factors = make_rotation(f, c, style, &desc.rotation);
    output->expected = reference_values(input, 0, input->count);
    for (uint64_t row = 0; row < input->rows; row++) {
        uint64_t token = row / c->heads;
        reference_rotate(&desc.rotation, factors, tensor_get(positions, token),
                         output->expected + row * c->head_size, c->head_size);
    }
    assert_ok(gpuhal_op_rope(f->queue, &desc));
    tensor_check(output, PRECISE_BOUND);
}

static void check_rope_cases(fixture *f, const int32_t *positions, uint64_t tokens) {
    for (size_t c = 0; c < GHAL_COUNT(cases); c++)
        for (int style = GPUHAL_ROPE_INTERLEAVED; style <= GPUHAL_ROPE_NEOX; style++)
            for (int in_place = 0; in_place < 2; in_place++) {
                begin_case("case %zu, style %d, in place %d", c, style, in_place);
                check_rope(f, &cases[c], style, in_place,
                           tensor_of_ids(f, SHAPE(tokens), STRIDED, positions));
            }
}

static void rope_matches(fixture *f) {
    static const int32_t positions[] = {5, 0, 1, 31, 2, 17, 17};
    check_rope_cases(f, positions, GHAL_COUNT(positions));
}

/* An angle computed in f32 is off by 1e-2 here. */
static void rope_holds_at_large_positions(fixture *f) {
    static const int32_t positions[] = {100000, 99999, 131071, 8191};
    check_rope_cases(f, positions, GHAL_COUNT(positions));
}

/* A model trained on 4,096 positions, stretched eightfold. */
static void yarn_spares_the_fast_pairs(fixture *f) {
    static const int32_t positions[] = {0, 3, -70, 4095, 32767};
    static const gpuhal_yarn yarns[] = {{1, 10, 23, 1.2f}, {0.75f, 17, 17.5f}, {.magnitude = 0.8f}};
    enum { SIZE = 70, TURNING = 64, TOKENS = GHAL_COUNT(positions) };
    for (size_t c = 0; c < GHAL_COUNT(yarns); c++) {
        begin_case("case %zu", c);
        const gpuhal_yarn *yarn = &yarns[c];
        tensor *heads = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(SIZE, 1, TOKENS), PACKED, 1);
        heads->expected = reference_values(heads, 0, heads->count);
        for (uint64_t i = 0; i < heads->rows * TURNING / 2; i++) {
            const int pair = (int)(i % (TURNING / 2));
            const uint64_t token = i / (TURNING / 2);
            const double along =
                ((double)pair - yarn->first_pair) / (yarn->last_pair - yarn->first_pair);
            const double u =
                yarn->strength != 0 ? yarn->strength * (1 - fmin(fmax(along, 0), 1)) : 0;
            const double angle =
                positions[token] * pow(10000, -2.0 * pair / TURNING) * (0.125 + 0.875 * u);
            double *x = heads->expected + token * SIZE + 2 * (size_t)pair;
            const double size = yarn->magnitude != 0 ? yarn->magnitude : 1, first = x[0];
            x[0] = size * (first * cos(angle) - x[1] * sin(angle));
            x[1] = size * (first * sin(angle) + x[1] * cos(angle));
        }
        assert_ok(gpuhal_op_rope(
            f->queue,
            GPUHAL_DESC(gpuhal_rope_desc, {.dimensions = TURNING, .position_scale = 0.125f},
                        heads->view, heads->view,
                        tensor_of_ids(f, SHAPE(heads->rows), PACKED, positions)->view, *yarn)));
        tensor_check(heads, PRECISE_BOUND);
    }
}

/* `rows` names the row of positions that each of the 12 pairs turns by. */
static void small_cases_turn_by_their_sections(fixture *f) {
    static const int32_t positions[] = {3, 900, 17, 0, 250, -8, 41, 7};
    static const struct {
        uint32_t sections[4];
        uint64_t flags;
        const char *rows;
    } layouts[] = {{{2, 3, 4, 3}, 0, "001112222333"},
                   {{1, 0, 2, 2}, 0, "022330223302"},
                   {{4, 3, 2, 3}, GPUHAL_ROPE_ALTERNATE_SECTIONS, "012012013033"}};
    for (size_t c = 0; c < GHAL_COUNT(layouts); c++) {
        begin_case("layout %zu", c);
        tensor *heads = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(30, 3, 2), STRIDED, 1);
        gpuhal_rope_desc desc = {sizeof desc,
                                 {GPUHAL_ROPE_NEOX, 24},
                                 heads->view,
                                 heads->view,
                                 tensor_of_ids(f, SHAPE(2, 4), STRIDED, positions)->view,
                                 .flags = layouts[c].flags};
        memcpy(desc.sections, layouts[c].sections, sizeof desc.sections);
        for (uint64_t i = 0; i < heads->count; i++) {
            const uint64_t at = (uint64_t)(layouts[c].rows[i % 30 % 12] - '0') * 2 + i / 90;
            double *head = reference_values(heads, i - i % 30, 30);
            reference_rotate(&desc.rotation, NULL, positions[at], head, 30);
            heads->expected[i] = head[i % 30];
        }
        assert_ok(gpuhal_op_rope(f->queue, &desc));
        tensor_check(heads, PRECISE_BOUND);
    }
}

/* As when a cache is shifted. */
static void halves_of_rank_4_turn_back_in_place(fixture *f) {
    static const int32_t positions[] = {-5, 0, -4097};
    static const gpuhal_type types[] = {GPUHAL_TYPE_F16, GPUHAL_TYPE_BF16};
    for (int c = 0; c < 4; c++) {
        begin_case("choice %d", c);
        tensor *heads = tensor_random(f, types[c % 2], SHAPE(38, 5, 3, 2), (spacing)c, 1);
        const gpuhal_rope_desc desc = {sizeof desc,
                                       {(gpuhal_rope_style)(c / 2), 34},
                                       heads->view,
                                       heads->view,
                                       tensor_of_ids(f, SHAPE(3), PACKED, positions)->view};
        heads->expected = reference_values(heads, 0, heads->count);
        for (uint64_t row = 0; row < heads->rows; row++)
            reference_rotate(&desc.rotation, NULL, (double)positions[row / 5 % 3],
                             heads->expected + row * 38, 38);
        assert_ok(gpuhal_op_rope(f->queue, &desc));
        tensor_check(heads, c % 2 ? 8 * F16_BOUND : F16_BOUND);
    }
}

enum { CAPACITY = 19, SEQUENCES = 3 };
enum { ROTATE = 1, QUERIES = 2, NEOX = 4, ONE_SEQUENCE = 8 };

typedef struct store {
    const rope_case *shape;
    tensor *positions, *sequences, *factors;
    gpuhal_kv_store_desc desc;
    tensor *cells;     /* optional: the values' and then the keys' */
    gpuhal_view *late; /* optional: an operand in `desc` that the op just before is to write */
} store;

/* The token's place in the cache, counted through all sequences, or -1 if it is idle. */
static int64_t place_of(const store *s, uint64_t token, bool of_keys) {
    int64_t position =
        (int64_t)(s->cells ? tensor_get(s->cells, of_keys * s->cells->columns + token)
                           : tensor_get(s->positions, token));
    int64_t sequence = s->sequences ? (int64_t)tensor_get(s->sequences, token) : 0;
    int64_t capacity = (int64_t)s->desc.cache.keys.shape[2];
    bool inside = position >= 0 && position < capacity && sequence >= 0 &&
                  sequence < (int64_t)s->desc.cache.keys.shape[3];
    return inside ? sequence * capacity + position : -1;
}

static void expect_rotated(const store *s, uint64_t token, double *heads, uint64_t count) {
    for (uint64_t head = 0; head < count; head++)
        reference_rotate(&s->desc.rotation, s->factors, tensor_get(s->positions, token),
                         heads + head * s->shape->head_size, s->shape->head_size);
}

/* Checks the stored places, and that each other one keeps its bytes. */
static void check_cache(const store *s, tensor *cache, const tensor *source, bool of_keys) {
    const bool rotated = of_keys && s->desc.flags & GPUHAL_KV_STORE_ROTATE;
    uint64_t width = s->shape->head_size * s->shape->heads;
    tensor before = *cache;
    before.image = memcpy(fixture_allocate(cache->fixture, cache->size), cache->image, cache->size);
    tensor_download(cache);
    for (uint64_t token = 0; token < s->positions->count; token++) {
        if (place_of(s, token, of_keys) < 0)
            continue;
        uint64_t first = (uint64_t)place_of(s, token, of_keys) * width;
        double *wanted = reference_values(source, token * width, width);
        if (rotated)
            expect_rotated(s, token, wanted, s->shape->heads);
        for (uint64_t i = 0; i < width; i++) {
            double found = tensor_get(cache, first + i);
            double allowed = F16_BOUND * fabs(wanted[i]) + PRECISE_BOUND;
            if (rotated && !(fabs(found - wanted[i]) <= allowed))
                fail_case("key %d of token %d is %g, not %g", (int)i, (int)token, found, wanted[i]);
            tensor_set(&before, first + i, rotated ? found : wanted[i]);
        }
    }
    if (memcmp(before.image, cache->image, cache->size) != 0)
        fail_case("the cache differs from its old contents plus the rounded tokens");
}

static void check_queries(const store *s, tensor *queries) {
    uint64_t heads = queries->view.shape[1];
    queries->expected = reference_values(queries, 0, queries->count);
    for (uint64_t token = 0; token < s->positions->count; token++)
        if (s->cells || place_of(s, token, true) >= 0)
            expect_rotated(s, token, queries->expected + token * heads * queries->columns, heads);
    tensor_check(queries, PRECISE_BOUND);
}

static void run_store(fixture *f, store *s) {
    if (!s->late) {
        assert_ok(gpuhal_op_kv_store(f->queue, &s->desc));
        return;
    }
    const gpuhal_view slow = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(4096, 256), PACKED, 1)->view;
    const gpuhal_view given = *s->late;
    *s->late = tensor_create(f, given.type, SHAPE(given.shape[0]), PACKED)->view;
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    assert_ok(gpuhal_op_softmax(recorder, GPUHAL_DESC(gpuhal_softmax_desc, 0, slow, slow)));
    assert_ok(gpuhal_op_convert(recorder, GPUHAL_DESC(gpuhal_convert_desc, 0, given, *s->late)));
    assert_ok(gpuhal_op_kv_store(recorder, &s->desc));
    assert_ok(gpuhal_command_list_seal(list));
    assert_ok(gpuhal_queue_submit(f->queue, list));
}

static void check_store(store *s, int form, uint64_t capacity, uint64_t sequence_count) {
    fixture *f = s->positions->fixture;
    const rope_case *c = s->shape;
    shape token_shape = SHAPE(c->head_size, c->heads, s->positions->count);
    const uint64_t query_heads = form & NEOX ? c->heads * 9 + 1 : c->heads * 3;
    shape query_shape = SHAPE(c->head_size, query_heads, s->positions->count);
    shape cache_shape = SHAPE(c->head_size, c->heads, capacity, sequence_count);
    tensor *keys = tensor_random(f, GPUHAL_TYPE_F32, token_shape, c->gaps, 1);
    tensor *values = tensor_random(f, GPUHAL_TYPE_F32, token_shape, STRIDED, 1000);
    tensor *queries =
        form & QUERIES ? tensor_random(f, GPUHAL_TYPE_F32, query_shape, c->gaps, 1) : NULL;
    tensor *key_cache = tensor_create(f, GPUHAL_TYPE_F16, cache_shape, c->gaps);
    tensor *value_cache = tensor_create(f, GPUHAL_TYPE_F16, cache_shape, SWAPPED);
    s->desc = (gpuhal_kv_store_desc) {
        .struct_size = sizeof s->desc, .flags = form & ROTATE
        ? GPUHAL_KV_STORE_ROTATE : 0,
            .cache = {key_cache->view, value_cache->view, s->positions->view,
                      view_of(s->sequences)},
            .keys = keys->view, .values = values->view, .queries = view_of(queries),
    };
    if (s->cells) {
        s->desc.cells = s->desc.value_cells = s->cells->view;
        s->desc.cells.rank = s->desc.value_cells.rank = 1;
        s->desc.cells.offset += s->cells->strides[1];
    }
    if (form & ROTATE)
        s->factors = make_rotation(f, c, form & NEOX ? GPUHAL_ROPE_NEOX : GPUHAL_ROPE_INTERLEAVED,
                                   &s->desc.rotation);
    run_store(f, s);
    check_cache(s, key_cache, keys, true);
    check_cache(s, value_cache, values, false);
    if (queries)
        check_queries(s, queries);
}

static void the_store_fills_only_its_places(fixture *f) {
    static const int32_t positions[] = {0, CAPACITY - 1, -1, 7, CAPACITY, 3, 4, 9, 8};
    static const int32_t sequences[] = {2, 2, 0, 0, 0, -1, SEQUENCES, 1, 1};
    static const int forms[] = {
        0,
        ONE_SEQUENCE,
        ROTATE | NEOX,
        ROTATE | QUERIES,
        ROTATE | QUERIES | NEOX | ONE_SEQUENCE
    };
    for (size_t c = 0; c < GHAL_COUNT(cases); c++)
        for (size_t i = 0; i < GHAL_COUNT(forms); i++) {
            begin_case("case %zu, form %d", c, forms[i]);
            store s = {&cases[c],
                       tensor_of_ids(f, SHAPE(GHAL_COUNT(positions)), STRIDED, positions)};
            if (!(forms[i] & ONE_SEQUENCE))
                s.sequences = tensor_of_ids(f, SHAPE(GHAL_COUNT(sequences)), PACKED, sequences);
            check_store(&s, forms[i], CAPACITY, SEQUENCES);
        }
}

static void the_store_fills_the_cells_that_it_is_given(fixture *f) {
    static const int32_t positions[] = {5000, -3, 0, 7, 7};
    static const double cells[] = {3, CAPACITY, 0, CAPACITY - 1, 4, 9, 2, -1, 0, 0x1p32 + 1};
    for (size_t c = 0; c < 2 * GHAL_COUNT(cases); c++) {
        begin_case("case %zu", c);
        store s = {&cases[c / 2], tensor_of_ids(f, SHAPE(5), STRIDED, positions),
                   .cells = tensor_create(f, c % 2 ? GPUHAL_TYPE_I64 : GPUHAL_TYPE_I32, SHAPE(5, 2),
                                          STRIDED)};
        for (size_t i = 0; i < GHAL_COUNT(cells); i++)
            tensor_set(s.cells, i, c % 2 ? cells[i] : fmin(cells[i], INT32_MAX));
        tensor_upload(s.cells);
        check_store(&s, c % 3 ? ROTATE | QUERIES : 0, CAPACITY, 1);
    }
}

static void the_store_rotates_at_large_positions(fixture *f) {
    static const rope_case narrow = {4, 1, 0, 100, 0, true, PACKED};
    static const int32_t positions[] = {100000, 99871};
    store s = {&narrow, tensor_of_ids(f, SHAPE(GHAL_COUNT(positions)), PACKED, positions)};
    check_store(&s, ROTATE | QUERIES, 100001, 1);
}

/* A GPU may work out the angles before that op has run. */
static void the_stores_angles_may_come_from_the_op_before(fixture *f) {
    static const rope_case narrow = {16, 2, 0, 100, 0, true, PACKED};
    static const int32_t positions[] = {2, 7, 0};
    for (int i = 0; i < 2; i++) {
        store s = {&narrow, tensor_of_ids(f, SHAPE(GHAL_COUNT(positions)), PACKED, positions)};
        s.late = i ? &s.desc.rotation.factors : &s.desc.cache.positions;
        check_store(&s, ROTATE | QUERIES, 8, 1);
    }
}

static void small_cases_are_stored(fixture *f) {
    static const rope_case narrow = {6, 2, 0, 100, 0, true, PACKED};
    static const int32_t positions[] = {2, -1, 0, 3};
    store s = {&narrow, tensor_of_ids(f, SHAPE(GHAL_COUNT(positions)), PACKED, positions)};
    check_store(&s, ROTATE | QUERIES, 3, 1);
}

static void check_saturated(tensor *cache, const double *wanted) {
    tensor_download(cache);
    for (uint64_t i = 0; i < cache->count; i++) {
        double found = tensor_get(cache, i);
        double limited = isfinite(wanted[i]) ? fmax(-65504, fmin(wanted[i], 65504)) : wanted[i];
        bool rounded = fabs(limited) < 65504 && fabs(found - limited) <= F16_BOUND * fabs(limited);
        if (isnan(limited) ? !isnan(found) : found != limited && !rounded)
            fail_case("element %d is %g, not %g", (int)i, found, limited);
    }
}

/* With a base of 1 every pair turns by the position, here one radian. That takes the pair of 60,000
 * out of f16's range, and the pair of 3e38 out of f32's. The last two pairs stand still. */
static void small_cases_saturate_in_the_cache(fixture *f) {
    static const double given[] = {70000, -70000, 60000,    60000, 3e38,  -3e38,     NAN,
                                   1,     1e6,    INFINITY, 65520, -1e30, -INFINITY, 70000};
    enum { SIZE = GHAL_COUNT(given), POSITION = 1 };
    tensor *input = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(SIZE), PACKED);
    for (uint64_t i = 0; i < SIZE; i++)
        tensor_set(input, i, given[i]);
    tensor_upload(input);
    for (int rotates = 0; rotates < 2; rotates++) {
        begin_case("rotates: %d", rotates);
        tensor *keys = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(SIZE, 1, POSITION + 1), PACKED);
        tensor *values = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(SIZE, 1, POSITION + 1), PACKED);
        const tensor *positions = tensor_of_ids(f, SHAPE(1), PACKED, &(int32_t){POSITION});
        gpuhal_kv_store_desc desc = {sizeof desc,
                                     .cache = {keys->view, values->view, positions->view},
                                     .keys = input->view, .values = input->view};
        double wanted[POSITION + 1][SIZE];
        for (uint64_t i = 0; i < SIZE; i++) {
            wanted[0][i] = NAN; /* the poison */
            wanted[POSITION][i] = given[i];
        }
        if (rotates) {
            desc.flags = GPUHAL_KV_STORE_ROTATE;
            desc.rotation = (gpuhal_rotation){.dimensions = SIZE - 4, .base = 1};
        }
        assert_ok(gpuhal_op_kv_store(f->queue, &desc));
        check_saturated(values, (const double *)wanted);
        if (rotates)
            reference_rotate(&desc.rotation, NULL, POSITION, wanted[POSITION], SIZE);
        check_saturated(keys, (const double *)wanted);
    }
}

SWEEP(op_rope, TEST(small_cases_are_stored), TEST(small_cases_saturate_in_the_cache),
      TEST(small_cases_turn_by_their_sections), TEST(rope_matches),
      TEST(rope_holds_at_large_positions), TEST(the_store_fills_only_its_places),
      TEST(the_store_rotates_at_large_positions),
      TEST(the_stores_angles_may_come_from_the_op_before), TEST(yarn_spares_the_fast_pairs),
      TEST(halves_of_rank_4_turn_back_in_place), TEST(the_store_fills_the_cells_that_it_is_given))
