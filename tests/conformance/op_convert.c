/* Conversion and embedding lookup: the ops that show the device's decoders bit for bit. */
#include "conformance/op_codec.h"
#include "conformance/op_device.h"
#include "conformance/op_matrix.h"

#include "support/random.h"
#include "support/weights.h"

#include <gpuhal/codec.h>
#include <gpuhal/gguf.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const gpuhal_type float_types[] = {GPUHAL_TYPE_F32, GPUHAL_TYPE_F16, GPUHAL_TYPE_BF16};

static const char *name_of(gpuhal_type type) {
    return gpuhal_type_get_info(type)->name;
}

static tensor *convert(const tensor *input, gpuhal_type type, spacing gaps, float scale) {
    const uint64_t *n = input->view.shape;
    tensor *output = tensor_create(input->fixture, type, SHAPE(n[0], n[1], n[2]), gaps);
    assert_ok(gpuhal_op_convert(input->fixture->queue,
                                GPUHAL_DESC(gpuhal_convert_desc, .scale = scale,
                                            .input = input->view, .output = output->view)));
    tensor_download(output);
    return output;
}

/* NaNs may differ in their payloads. */
static uint32_t canonical_bits(float value) {
    uint32_t bits = 0x7fc00000;
    if (!isnan(value))
        memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void check_same_bits(const float *found, const float *expected, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        if (canonical_bits(found[i]) != canonical_bits(expected[i]))
            fail_case("value %d is %a, not %a", (int)i, found[i], expected[i]);
}

static void check_against_codec(const tensor *input, gpuhal_type type, spacing gaps, float scale) {
    begin_case("%s to %s, spacing %d, scale %g", name_of(input->view.type), name_of(type),
               (int)gaps, scale);
    const tensor *output = convert(input, type, gaps, scale);
    void *encoded = fixture_allocate(input->fixture, output->row_size);
    float *expected = fixture_allocate(input->fixture, input->columns * sizeof *expected);
    float *found = fixture_allocate(input->fixture, input->columns * sizeof *found);
    for (uint64_t row = 0; row < input->rows; row++) {
        assert_ok(gpuhal_dequantize(
            NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = input->view.type, .output_type = type,
                              .count = input->columns, .input = tensor_row(input, row),
                              .output = encoded, .scale = scale)));
        host_decode(type, encoded, expected, input->columns);
        host_decode(type, tensor_row(output, row), found, input->columns);
        check_same_bits(found, expected, input->columns);
    }
}

static void every_type_converts_as_on_the_host(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++)
        for (spacing gaps = PACKED; gaps <= STRIDED; gaps++) {
            gpuhal_type type = weight_types[t];
            assert_true(gpuhal_op_is_supported(f->device, GPUHAL_OP_CONVERT, type));
            tensor *input = tensor_create(f, type, SHAPE(ragged_columns(type), 3, 2), gaps);
            for (uint64_t row = 0; row < input->rows; row++)
                weights_fill(type, &f->random, tensor_row(input, row), input->columns);
            tensor_upload(input);
            for (size_t o = 0; o < GHAL_COUNT(float_types); o++)
                check_against_codec(input, float_types[o], gaps == PACKED ? PACKED : SWAPPED,
                                    gaps == PACKED && type != GPUHAL_TYPE_I2_S ? 0 : -0.3f);
        }
}

/* Every tie of f16 and bf16, with subnormals, overflow, infinities and NaNs among them. */
static void rounding_is_to_nearest_even(fixture *f) {
    enum { HIGH_PARTS = 1 << 16 };
    static const uint32_t low_parts[] = {0x8000, 0x1000, 0x3000, 0x8001, 0x0fff};
    tensor *input =
        tensor_create(f, GPUHAL_TYPE_F32, SHAPE(HIGH_PARTS, GHAL_COUNT(low_parts)), PACKED);
    for (uint64_t row = 0; row < input->rows; row++)
        for (uint32_t high = 0; high < HIGH_PARTS; high++)
            ((uint32_t *)tensor_row(input, row))[high] = high << 16 | low_parts[row];
    tensor_upload(input);
    check_against_codec(input, GPUHAL_TYPE_F16, PACKED, 0);
    check_against_codec(input, GPUHAL_TYPE_BF16, STRIDED, 0);
}

/* The layout of data/decode.bin, whose blocks are random_bytes seeded with the type's id. */
typedef struct stored_vector {
    uint32_t type, count;
    uint64_t digest;
    float listed[256];
} stored_vector;

static void check_stored_vector(fixture *f, const stored_vector *vector) {
    gpuhal_type type = (gpuhal_type)vector->type;
    begin_case("%s", name_of(type));
    tensor *input = tensor_create(f, type, SHAPE(vector->count), PACKED);
    random_bytes(&(uint64_t){vector->type}, tensor_row(input, 0), input->row_size);
    tensor_upload(input);
    const float *found = tensor_row(convert(input, GPUHAL_TYPE_F32, PACKED, 1), 0);
    check_same_bits(found, vector->listed, GHAL_COUNT(vector->listed));
    uint64_t digest = 0;
    for (uint64_t i = 0; i < vector->count; i++)
        digest += canonical_bits(found[i]) * (2 * i + 1);
    if (digest != vector->digest)
        fail_case("a value past the listed ones differs");
}

static void every_type_matches_the_stored_vectors(fixture *f) {
    stored_vector *vectors = fixture_allocate(f, WEIGHT_TYPE_COUNT * sizeof *vectors);
    FILE *file = fopen("data/decode.bin", "rb");
    if (!file) {
        fail_msg("data/decode.bin is missing: run the test in the tests folder");
        return;
    }
    size_t count = fread(vectors, sizeof *vectors, WEIGHT_TYPE_COUNT, file);
    fclose(file);
    assert_int_equal(count, WEIGHT_TYPE_COUNT);
    for (size_t i = 0; i < count; i++)
        check_stored_vector(f, &vectors[i]);
}

static void check_file_vector(fixture *f, const gpuhal_gguf *file, const gpuhal_gguf_tensor *coded,
                              const gpuhal_gguf_tensor *decoded) {
    begin_case("tensor %u, of %s", coded->index, name_of(coded->type));
    uint64_t count = decoded->size / sizeof(float);
    tensor *input = tensor_create(f, coded->type, SHAPE(count), PACKED);
    float *expected = fixture_allocate(f, decoded->size);
    float scale = 0;
    assert_ok(gpuhal_gguf_read_tensor(file, coded, tensor_row(input, 0), 0, input->row_size));
    assert_ok(gpuhal_gguf_read_tensor(file, decoded, expected, 0, decoded->size));
    if (gpuhal_type_get_info(coded->type)->tail_bytes)
        assert_ok(gpuhal_gguf_read_tensor(file, coded, &scale, input->row_size, sizeof scale));
    tensor_upload(input);
    check_same_bits(tensor_row(convert(input, GPUHAL_TYPE_F32, PACKED, scale), 0), expected, count);
}

static void release_file(void *file) {
    gpuhal_gguf_release(file);
}

static void outside_vectors_decode_exactly(fixture *f) {
    const char *path = getenv("GPUHAL_TEST_TYPE_VECTORS");
    if (!path || !*path)
        skip_because("GPUHAL_TEST_TYPE_VECTORS names no GGUF file of tensors NAME and NAME.f32");
    gpuhal_gguf *file;
    assert_ok(gpuhal_gguf_open(path, &file));
    fixture_defer(f, release_file, file);
    int compared = 0;
    for (size_t i = 0; i < gpuhal_gguf_get_info(file)->tensor_count; i++) {
        const gpuhal_gguf_tensor *coded = gpuhal_gguf_tensor_at(file, i);
        char name[256];
        snprintf(name, sizeof name, "%s.f32", coded->name.data);
        const gpuhal_gguf_tensor *decoded = gpuhal_gguf_find_tensor(file, name);
        if (!decoded)
            continue;
        assert_ok(gpuhal_gguf_check_tensor(file, coded));
        check_file_vector(f, file, coded, decoded);
        compared++;
    }
    assert_true(compared > 0);
    print_message("compared %d tensors\n", compared);
}

static void check_embed(fixture *f, const matrix *table, spacing gaps) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(table->weight);
    int32_t rows = (int32_t)info->shape[1];
    const int32_t ids[] = {rows - 1, 0, -1, rows / 2, rows, 7, 7, INT32_MAX, INT32_MIN};
    begin_case("%s, %d rows, spacing %d", name_of(info->type), rows, (int)gaps);
    tensor *output =
        tensor_create(f, GPUHAL_TYPE_F32, SHAPE(table->columns, GHAL_COUNT(ids)), gaps);
    for (size_t token = 0; token < GHAL_COUNT(ids); token++)
        for (uint64_t i = 0; ids[token] >= 0 && ids[token] < rows && i < table->columns; i++)
            output->expected[token * table->columns + i] = matrix_row(table, ids[token])[i];
    assert_ok(gpuhal_op_embed(
        f->queue, GPUHAL_DESC(gpuhal_embed_desc, .table = table->weight, .output = output->view,
                              .ids = tensor_of_ids(f, SHAPE(GHAL_COUNT(ids)), gaps, ids)->view)));
    tensor_check_exact(output);
}

static void every_type_is_looked_up_exactly(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++)
        for (placement place = OWN_BUFFER; place <= BUFFER_END; place++) {
            gpuhal_type type = weight_types[t];
            assert_true(gpuhal_op_is_supported(f->device, GPUHAL_OP_EMBED, type));
            matrix table = matrix_random(
                f, type, SHAPE(ragged_columns(type), place == REPACKED ? 32 : 13), place);
            check_embed(f, &table, place == BUFFER_END ? STRIDED : PACKED);
        }
}

static void a_table_in_several_segments_is_looked_up(fixture *f) {
    use_small_bindings(f, 24 << 10);
    matrix table = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(256, 601), OWN_BUFFER);
    assert_true(gpuhal_weight_get_info(table.weight)->segment_count > 2);
    check_embed(f, &table, STRIDED);
}

static void small_cases_convert_and_are_looked_up(fixture *f) {
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(37, 2), STRIDED, 2);
    for (size_t o = 0; o < GHAL_COUNT(float_types); o++)
        check_against_codec(input, float_types[o], PACKED, 0);
    matrix table = matrix_random(f, GPUHAL_TYPE_Q4_0, SHAPE(96, 5), BUFFER_END);
    check_embed(f, &table, STRIDED);
}

/* Some dialects bring an IQ type's table to the device when an op first needs it. */
static void a_list_can_be_first_to_need_a_codebook(fixture *f) {
    enum { COLUMNS = 256 };
    tensor *input = tensor_create(f, GPUHAL_TYPE_IQ3_S, SHAPE(COLUMNS), PACKED);
    weights_fill(GPUHAL_TYPE_IQ3_S, &f->random, tensor_row(input, 0), COLUMNS);
    tensor_upload(input);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS), PACKED);
    gpuhal_command_list *list = fixture_list(f);
    assert_ok(gpuhal_op_convert(
        gpuhal_command_list_recorder(list),
        GPUHAL_DESC(gpuhal_convert_desc, .input = input->view, .output = output->view)));
    assert_ok(gpuhal_command_list_seal(list));
    assert_ok(gpuhal_queue_submit(f->queue, list));
    tensor_download(output);
    float expected[COLUMNS];
    host_decode(GPUHAL_TYPE_IQ3_S, tensor_row(input, 0), expected, COLUMNS);
    check_same_bits(tensor_row(output, 0), expected, COLUMNS);
}

SWEEP(op_convert, TEST(a_list_can_be_first_to_need_a_codebook),
      TEST(small_cases_convert_and_are_looked_up), TEST(every_type_converts_as_on_the_host),
      TEST(rounding_is_to_nearest_even), TEST(every_type_matches_the_stored_vectors),
      TEST(outside_vectors_decode_exactly), TEST(every_type_is_looked_up_exactly),
      TEST(a_table_in_several_segments_is_looked_up))
