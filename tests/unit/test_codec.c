/* gpuhal_dequantize and gpuhal_quantize. */
#include "support/check.h"

#include "support/random.h"
#include "support/weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEQUANTIZE(context, ...) \
    gpuhal_dequantize(context, GPUHAL_DESC(gpuhal_dequantize_desc, __VA_ARGS__))
#define QUANTIZE(context, ...) \
    gpuhal_quantize(context, GPUHAL_DESC(gpuhal_quantize_desc, __VA_ARGS__))

/* Several tasks, the last one short. */
enum { LONG = 3 * 65536 + 768 };

static const gpuhal_type quantized_types[] = {GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_Q4_0, GPUHAL_TYPE_I2_S};

static float floats[LONG];
static _Alignas(float) uint8_t serial[4 * LONG], parallel[4 * LONG];

static int create_context(void **state) {
    return gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 3),
                                 (gpuhal_context **)state);
}

static int release_context(void **state) {
    gpuhal_context_release(*state);
    return 0;
}

static void fill_floats(void) {
    uint64_t seed = 1;
    for (size_t i = 0; i < LONG; i++)
        floats[i] = random_normal(&seed);
}

static void parallel_decoding_equals_serial(void **state) {
    const gpuhal_type outputs[] = {GPUHAL_TYPE_BF16, GPUHAL_TYPE_F16, GPUHAL_TYPE_F32};
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        test_weights weights = weights_make(weight_types[t], LONG, 1, t);
        for (size_t o = 0; o < 3; o++) {
            gpuhal_dequantize_desc desc = {sizeof desc,   weight_types[t], outputs[o],
                                           .count = LONG, weights.data,    serial};
            desc.scale = weight_types[t] == GPUHAL_TYPE_I2_S ? weights.scale : 0;
            assert_ok(gpuhal_dequantize(NULL, &desc));
            desc.output = parallel;
            assert_ok(gpuhal_dequantize(*state, &desc));
            assert_int_equal(memcmp(serial, parallel, sizeof serial), 0);
        }
        assert_int_equal(memcmp(parallel, (const void *)weights.values, sizeof parallel), 0);
        weights_free(&weights);
    }
}

static void *read_tensor(const gpuhal_gguf *file, const gpuhal_gguf_tensor *tensor) {
    void *data = test_malloc(tensor->size);
    assert_ok(gpuhal_gguf_read_tensor(file, tensor, data, 0, tensor->size));
    return data;
}

static void tensors_match_their_decoded_copies(void **state) {
    const char *path = getenv("GPUHAL_TEST_TYPE_VECTORS");
    if (!path)
        skip_because("GPUHAL_TEST_TYPE_VECTORS names no GGUF file of tensors NAME and NAME.f32");
    gpuhal_gguf *file = NULL;
    assert_ok(gpuhal_gguf_open(path, &file));
    size_t pairs = 0, index = 0;
    for (const gpuhal_gguf_tensor *tensor; (tensor = gpuhal_gguf_tensor_at(file, index)); index++) {
        char name[128];
        snprintf(name, sizeof name, "%.*s.f32", (int)tensor->name.size, tensor->name.data);
        const gpuhal_gguf_tensor *decoded = gpuhal_gguf_find_tensor(file, name);
        if (!decoded)
            continue;
        void *blocks = read_tensor(file, tensor), *expected = read_tensor(file, decoded);
        void *found = test_malloc(decoded->size);
        assert_ok(DEQUANTIZE(*state, .type = tensor->type, .count = decoded->size / 4,
                             .input = blocks, .output = found, .scale = 1));
        assert_memory_equal(found, expected, decoded->size);
        test_free(blocks);
        test_free(expected);
        test_free(found);
        pairs++;
    }
    assert_true(pairs > 0 && 2 * pairs == index);
    gpuhal_gguf_release(file);
}

static void parallel_quantizing_equals_serial(void **state) {
    fill_floats();
    const double errors[] = {0.006, 0.09, 0.45};
    for (size_t t = 0; t < 3; t++) {
        gpuhal_quantize_desc desc = {sizeof desc, quantized_types[t], LONG, floats, serial};
        assert_ok(gpuhal_type_tensor_size(desc.type, LONG, 1, &desc.output_size));
        assert_ok(gpuhal_quantize(NULL, &desc));
        desc.output = parallel;
        assert_ok(gpuhal_quantize(*state, &desc));
        assert_memory_equal(serial, parallel, desc.output_size);

        float scale = 1, *back = test_malloc(sizeof floats);
        if (desc.type == GPUHAL_TYPE_I2_S)
            memcpy(&scale, serial + LONG / 4, sizeof scale);
        assert_ok(DEQUANTIZE(NULL, .type = desc.type, .count = LONG, .input = serial,
                             .output = back, .scale = scale));
        double squares = 0;
        for (size_t i = 0; i < LONG; i++)
            squares += (back[i] - floats[i]) * (back[i] - floats[i]);
        assert_true(sqrt(squares / LONG) < errors[t]);
        test_free(back);
    }
}

static void quantizers_match_the_reference(void **state) {
    (void)state;
    FILE *file = fopen("data/quantize.bin", "rb");
    assert_non_null(file);
    for (size_t t = 0; t < 2; t++) {
        uint32_t head[2];
        uint64_t size = 0;
        assert_int_equal(fread(head, sizeof head, 1, file), 1);
        assert_int_equal(head[0], quantized_types[t]);
        assert_ok(gpuhal_type_tensor_size(head[0], head[1], 1, &size));
        assert_int_equal(fread(floats, sizeof *floats, head[1], file), head[1]);
        assert_int_equal(fread(serial, size, 1, file), 1);
        assert_ok(QUANTIZE(NULL, .type = head[0], .count = head[1], .input = floats,
                           .output = parallel, .output_size = size));
        assert_memory_equal(parallel, serial, size);
    }
    fclose(file);
}

static void ternary_weights_are_kept_exactly(void **state) {
    test_weights weights = weights_make(GPUHAL_TYPE_I2_S, LONG, 1, 5);
    memset(serial, 0xff, weights.size);
    assert_ok(QUANTIZE(*state, .type = GPUHAL_TYPE_I2_S, .count = LONG, .input = weights.values,
                       .output = serial, .output_size = weights.size));
    assert_memory_equal(serial, weights.data, weights.size);
    weights_free(&weights);
}

static void zeros_and_tiny_values_come_back_finite(void **state) {
    (void)state;
    for (size_t t = 0; t < 6; t++) {
        float values[128] = {[3] = t < 3 ? 0 : 1e-40f}, back[128], scale = 1;
        gpuhal_type type = quantized_types[t % 3];
        assert_ok(QUANTIZE(NULL, .type = type, .count = 128, .input = values, .output = serial,
                           .output_size = 256));
        if (type == GPUHAL_TYPE_I2_S)
            memcpy(&scale, serial + 32, sizeof scale);
        assert_ok(DEQUANTIZE(NULL, .type = type, .count = 128, .input = serial, .output = back,
                             .scale = scale));
        for (size_t i = 0; i < 128; i++)
            assert_true(back[i] == 0 || back[i] == values[i]);
    }
}

static void the_first_value_that_cannot_be_stored_is_named(void **state) {
    fill_floats();
    floats[70010] = floats[150000] = NAN;
    const float values[] = {NAN, -INFINITY, 1e7f};
    for (size_t i = 0; i < 9; i++) {
        gpuhal_type type = quantized_types[i / 3];
        floats[70003] = values[i % 3];
        bool fits = type == GPUHAL_TYPE_I2_S && isfinite(floats[70003]);
        assert_fails(QUANTIZE(*state, .type = type, .count = LONG, .input = floats,
                              .output = serial, .output_size = sizeof serial),
                     GPUHAL_ERROR_INVALID_ARGUMENT, fits ? "weight 70010 is" : "weight 70003 is");
    }
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    const gpuhal_status invalid = GPUHAL_ERROR_INVALID_ARGUMENT;
    assert_ok(DEQUANTIZE(NULL, .type = GPUHAL_TYPE_I2_S, .scale = 1));
    assert_fails(
        DEQUANTIZE(NULL, .type = GPUHAL_TYPE_I2_S, .count = 128, .input = serial, .output = floats),
        invalid, "I2_S needs a scale");
    assert_fails(gpuhal_dequantize(NULL, NULL), invalid, "desc is NULL");
    assert_fails(DEQUANTIZE(NULL, .type = 4), invalid, "id 4 is unknown");
    assert_fails(DEQUANTIZE(NULL, .type = GPUHAL_TYPE_I32), GPUHAL_ERROR_UNSUPPORTED, "I32");
    assert_fails(DEQUANTIZE(NULL, .output_type = GPUHAL_TYPE_Q8_0), invalid, "output type");
    assert_fails(DEQUANTIZE(NULL, .type = GPUHAL_TYPE_Q4_K, .count = 32), invalid, "whole Q4_K");
    assert_fails(DEQUANTIZE(NULL, .count = UINT64_MAX), invalid, "overflows");
    assert_fails(DEQUANTIZE(NULL, .count = 1, .output = serial), invalid, "input is NULL");
    assert_fails(DEQUANTIZE(NULL, .count = 1, .input = floats), invalid, "output is NULL");
    assert_fails(DEQUANTIZE(NULL, .count = 2, .input = floats, .output = floats + 1), invalid,
                 "overlap");
    assert_fails(DEQUANTIZE(NULL, .count = 1, .input = floats, .output = serial + 2), invalid,
                 "aligned to 4");

    assert_ok(QUANTIZE(NULL, .type = GPUHAL_TYPE_Q8_0));
    assert_fails(QUANTIZE(NULL, .type = GPUHAL_TYPE_Q4_K), GPUHAL_ERROR_UNSUPPORTED, "Q4_K");
    assert_fails(QUANTIZE(NULL, .type = GPUHAL_TYPE_Q4_0, .count = 8), invalid, "whole Q4_0");
    assert_fails(QUANTIZE(NULL, .type = GPUHAL_TYPE_I2_S, .count = 128, .input = floats,
                          .output = serial, .output_size = 32),
                 invalid, "has 32 bytes and needs 64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parallel_decoding_equals_serial),
        cmocka_unit_test(tensors_match_their_decoded_copies),
        cmocka_unit_test(parallel_quantizing_equals_serial),
        cmocka_unit_test(quantizers_match_the_reference),
        cmocka_unit_test(ternary_weights_are_kept_exactly),
        cmocka_unit_test(zeros_and_tiny_values_come_back_finite),
        cmocka_unit_test(the_first_value_that_cannot_be_stored_is_named),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, create_context, release_context);
}
