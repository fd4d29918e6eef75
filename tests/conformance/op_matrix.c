#include "conformance/op_matrix.h"

#include "conformance/op_codec.h"
#include "support/random.h"
#include "support/weights.h"

#include <string.h>

enum { LONGEST_PERIOD = 509, BUFFER_OFFSET = 16 };

static void release_weights(void *weights) {
    weights_free(weights);
}

static uint64_t rows_of(shape dimensions) {
    return dimensions.n[1] * (dimensions.rank > 2 ? dimensions.n[2] : 1);
}

static uint64_t period_of(shape dimensions) {
    return rows_of(dimensions) < LONGEST_PERIOD ? rows_of(dimensions) : LONGEST_PERIOD;
}

static test_weights *random_rows(fixture *f, gpuhal_type type, shape dimensions) {
    test_weights *rows = fixture_allocate(f, sizeof *rows);
    *rows = weights_make(type, dimensions.n[0], period_of(dimensions), random_next(&f->random));
    fixture_defer(f, release_weights, rows);
    return rows;
}

static matrix upload(fixture *f, gpuhal_type type, shape dimensions, placement place,
                     const test_weights *source, const float *expert_scales) {
    gpuhal_weight_desc desc = {
        .struct_size = sizeof desc,
        .type = type,
        .rank = dimensions.rank,
        .layout = place == REPACKED ? GPUHAL_LAYOUT_OPTIMAL : GPUHAL_LAYOUT_FILE,
        .expert_scales = expert_scales,
    };
    memcpy(desc.shape, dimensions.n, sizeof desc.shape);
    uint64_t rows = rows_of(dimensions);
    matrix m = {.columns = desc.shape[0],
                .period = period_of(dimensions),
                .values = source->values,
                .expert_scales = expert_scales};

    uint32_t tail = gpuhal_type_get_info(type)->tail_bytes;
    uint64_t row_size = (source->size - tail) / m.period;
    const uint8_t *from = source->data;
    uint8_t *data = fixture_allocate(f, rows * row_size + tail);
    for (uint64_t row = 0; row < rows; row++)
        memcpy(data + row * row_size, from + row % m.period * row_size, row_size);
    memcpy(data + rows * row_size, from + m.period * row_size, tail);

    if (place == BUFFER_END) {
        desc.buffer = fixture_buffer(f, BUFFER_OFFSET + rows * row_size + tail, 0);
        desc.offset = BUFFER_OFFSET;
        buffer_upload(f, desc.buffer, desc.offset, data, rows * row_size + tail);
    } else {
        desc.data = data;
    }
    m.weight = fixture_weight(f, &desc);
    return m;
}

matrix matrix_random(fixture *f, gpuhal_type type, shape dimensions, placement place) {
    return matrix_scaled(f, type, dimensions, place, NULL);
}

matrix matrix_scaled(fixture *f, gpuhal_type type, shape dimensions, placement place,
                     const float *expert_scales) {
    return upload(f, type, dimensions, place, random_rows(f, type, dimensions), expert_scales);
}

static void repeat_halves(void *rows, uint64_t count, uint64_t row_size) {
    for (uint8_t *row = rows; count--; row += row_size)
        memcpy(row + row_size / 2, row, row_size / 2);
}

matrix matrix_repeating(fixture *f, gpuhal_type type, shape dimensions, placement place) {
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    const uint64_t columns = dimensions.n[0], rows = period_of(dimensions);
    test_weights *source = random_rows(f, type, dimensions);
    repeat_halves(source->data, rows, columns / info->block_weights * info->block_bytes);
    repeat_halves(source->values, rows, columns * sizeof(float));
    return upload(f, type, dimensions, place, source, NULL);
}

matrix matrix_quantised(fixture *f, gpuhal_type type, shape dimensions, placement place,
                        const float *values) {
    const uint64_t count = dimensions.n[0] * period_of(dimensions);
    test_weights *source = random_rows(f, type, dimensions);
    if (type == GPUHAL_TYPE_F16)
        host_encode(type, values, source->data, count);
    else
        assert_ok(gpuhal_quantize(
            NULL, GPUHAL_DESC(gpuhal_quantize_desc, .type = type, .count = count, .input = values,
                              .output = source->data, .output_size = source->size)));
    host_decode(type, source->data, source->values, count);
    return upload(f, type, dimensions, place, source, NULL);
}

matrix matrix_changed(fixture *f, gpuhal_type type, shape dimensions,
                      void (*change)(gpuhal_type type, void *block, uint64_t column, int amount),
                      int amount) {
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    const uint64_t count = dimensions.n[0] * period_of(dimensions);
    test_weights *source = random_rows(f, type, dimensions);
    uint8_t *block = source->data;
    for (uint64_t i = 0; i < count; i += info->block_weights, block += info->block_bytes)
        change(type, block, i % dimensions.n[0], amount);
    host_decode(type, source->data, source->values, count);
    return upload(f, type, dimensions, OWN_BUFFER, source, NULL);
}

const float *matrix_row(const matrix *m, uint64_t row) {
    return m->values + row % m->period * m->columns;
}

uint64_t ragged_columns(gpuhal_type type) {
    uint64_t block = gpuhal_type_get_info(type)->block_weights;
    return (512 / block | 1) * block;
}
