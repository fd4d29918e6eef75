#include "conformance/op_matrix.h"

#include "support/random.h"
#include "support/weights.h"

#include <string.h>

enum { LONGEST_PERIOD = 509, BUFFER_OFFSET = 16 };

static void release_weights(void *weights) {
    weights_free(weights);
}

matrix matrix_random(fixture *f, gpuhal_type type, shape dimensions, placement place) {
    gpuhal_weight_desc desc = {
        .struct_size = sizeof desc,
        .type = type,
        .rank = dimensions.rank,
        .layout = place == REPACKED ? GPUHAL_LAYOUT_OPTIMAL : GPUHAL_LAYOUT_FILE,
    };
    memcpy(desc.shape, dimensions.n, sizeof desc.shape);
    uint64_t rows = desc.shape[1] * (desc.rank > 2 ? desc.shape[2] : 1);
    matrix m = {.columns = desc.shape[0], .period = rows < LONGEST_PERIOD ? rows : LONGEST_PERIOD};
    test_weights *source = fixture_allocate(f, sizeof *source);
    *source = weights_make(type, m.columns, m.period, random_next(&f->random));
    fixture_defer(f, release_weights, source);
    m.values = source->values;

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

const float *matrix_row(const matrix *m, uint64_t row) {
    return m->values + row % m->period * m->columns;
}

uint64_t ragged_columns(gpuhal_type type) {
    uint64_t block = gpuhal_type_get_info(type)->block_weights;
    return (512 / block | 1) * block;
}
