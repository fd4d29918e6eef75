/* A weight that has a tensor NAME.scale beside it. */
#include "conformance/harness.h"
#include "support/gguf_writer.h"
#include "support/weights.h"

#include <math.h>

enum { COLUMNS = 256, ROWS = 16, COUNT = COLUMNS * ROWS };

static const uint16_t minus_a_quarter = 0xb400; /* as an F16 */

static void release_model(void *model) {
    gpuhal_model_release(model);
}

static test_path save(const gguf_record *weight, const gguf_record *scale) {
    gguf_writer writer = {0};
    gguf_add_tensor(&writer, weight);
    gguf_add_tensor(&writer, scale);
    test_path path = scratch_path("scaled.gguf");
    gguf_save(&writer, path.text);
    gguf_writer_free(&writer);
    return path;
}

static gpuhal_model *load(fixture *f, const gpuhal_load_desc *desc) {
    if (f->info->dialect == GPUHAL_DIALECT_NONE)
        skip_because("%s runs no ops", f->info->id);
    gpuhal_model *model = NULL;
    assert_ok(gpuhal_model_load(f->device, desc, &model));
    return fixture_defer(f, release_model, model);
}

static void assert_near(const float *found, const float *values, size_t step, size_t count,
                        float factor, double bound) {
    double errors = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        errors += pow(found[i] - (double)values[i * step] * factor, 2);
        squares += pow((double)values[i * step] * factor, 2);
    }
    assert_true(errors <= bound * bound * squares);
}

/* Looks up the last row, and multiplies by a vector that picks the first column. */
static void assert_scaled(fixture *f, const gpuhal_load_desc *desc, const float *values,
                          float factor) {
    static const float first_column[COLUMNS] = {1};
    static const int32_t last_row = ROWS - 1;
    gpuhal_weight *weight = NULL;
    assert_ok(gpuhal_model_weight(load(f, desc), "a.weight", &weight));
    guarded id = guarded_create(f, sizeof last_row, &last_row);
    guarded row = guarded_create(f, sizeof first_column, NULL);
    assert_ok(gpuhal_op_embed(
        f->queue,
        GPUHAL_DESC(gpuhal_embed_desc, .table = weight,
                    .ids = gpuhal_view_1d(id.buffer, id.offset, GPUHAL_TYPE_I32, 1),
                    .output = gpuhal_view_1d(row.buffer, row.offset, GPUHAL_TYPE_F32, COLUMNS))));
    assert_near(guarded_download(f, row), values + COUNT - COLUMNS, 1, COLUMNS, factor, 1e-5);

    guarded x = guarded_create(f, sizeof first_column, first_column);
    guarded y = guarded_create(f, ROWS * sizeof(float), NULL);
    assert_ok(gpuhal_op_matmul(
        f->queue,
        GPUHAL_DESC(gpuhal_matmul_desc, .weight = weight,
                    .input = gpuhal_view_1d(x.buffer, x.offset, GPUHAL_TYPE_F32, COLUMNS),
                    .output = gpuhal_view_1d(y.buffer, y.offset, GPUHAL_TYPE_F32, ROWS))));
    assert_near(guarded_download(f, y), values, COLUMNS, ROWS, factor, 1e-2);

    if (!desc->expansion)
        return;
    float *expanded = fixture_allocate(f, COUNT * sizeof *expanded);
    assert_ok(gpuhal_weight_read(weight, expanded, 0, COUNT * sizeof *expanded));
    assert_near(expanded, values, 1, COUNT, factor, 1e-5);
}

static void check_type(fixture *f, gpuhal_type type, const gguf_record *scale, float factor) {
    test_weights weights = weights_make(type, COLUMNS, ROWS, 1);
    test_path path =
        save(&(gguf_record){"a.weight", type, 2, {COLUMNS, ROWS}, weights.data}, scale);
    float *values = fixture_allocate(f, COUNT * sizeof *values);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = weights.values[i];
    weights_free(&weights);

    gpuhal_load_desc desc = {sizeof desc, path.text, .layout = GPUHAL_LAYOUT_OPTIMAL};
    assert_scaled(f, &desc, values, factor);
    desc.expansion = GPUHAL_EXPAND_F32;
    desc.chunk_size = 8 << 10;
    for (int place = GPUHAL_EXPAND_ON_HOST; place <= GPUHAL_EXPAND_ON_DEVICE; place++) {
        desc.expand_on = (gpuhal_expansion_place)place;
        assert_scaled(f, &desc, values, factor);
    }
    desc.flags = GPUHAL_LOAD_NO_SCALES;
    assert_scaled(f, &desc, values, 1);
}

/* F32 is "expanded" to its own type, and I2_S has a scale in its tail too. */
static void products_embeds_and_expansions_include_it(fixture *f) {
    static const gpuhal_type types[] = {GPUHAL_TYPE_NVFP4, GPUHAL_TYPE_Q4_0, GPUHAL_TYPE_I2_S,
                                        GPUHAL_TYPE_F32};
    for (size_t t = 0; t < sizeof types / sizeof *types; t++)
        check_type(f, types[t], &(gguf_record){"a.scale", GPUHAL_TYPE_F32, 1, {1}, &(float){3}}, 3);
}

static void it_may_be_a_half_or_zero(fixture *f) {
    check_type(f, GPUHAL_TYPE_Q4_0,
               &(gguf_record){"a.scale", GPUHAL_TYPE_F16, 1, {1}, &minus_a_quarter}, -0.25f);
    check_type(f, GPUHAL_TYPE_Q4_0, &(gguf_record){"a.scale", GPUHAL_TYPE_F32, 1, {1}}, 0);
}

static void one_for_each_expert_is_refused_by_name(fixture *f) {
    test_path path = save(&(gguf_record){"a.weight", GPUHAL_TYPE_Q4_0, 3, {COLUMNS, ROWS, 2}},
                          &(gguf_record){"a.scale", GPUHAL_TYPE_F32, 1, {2}});
    gpuhal_load_desc desc = {sizeof desc, path.text};
    gpuhal_weight *weight = NULL;
    gpuhal_model *model = load(f, &desc);
    assert_fails(gpuhal_model_weight(model, "a.weight", &weight), GPUHAL_ERROR_UNSUPPORTED,
                 "'a.scale'");
    assert_ok(gpuhal_model_weight(model, "a.scale", &weight));
    desc.expansion = GPUHAL_EXPAND_F16;
    assert_fails(gpuhal_model_load(f->device, &desc, &model), GPUHAL_ERROR_UNSUPPORTED,
                 "'a.scale'");
    desc.flags = GPUHAL_LOAD_NO_SCALES;
    assert_ok(gpuhal_model_weight(load(f, &desc), "a.weight", &weight));
}

SUITE(loader_scales, TEST(products_embeds_and_expansions_include_it),
      TEST(it_may_be_a_half_or_zero), TEST(one_for_each_expert_is_refused_by_name))
