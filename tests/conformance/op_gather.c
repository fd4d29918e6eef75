/* Row gather. Every byte around a view is poison, so a stray read or write shows. */
#include "conformance/op_device.h"
#include "conformance/op_matrix.h"

#include "support/random.h"
#include "support/weights.h"

#include <gpuhal/codec.h>

#include <math.h>

static tensor *random_table(fixture *f, gpuhal_type type, shape dimensions, spacing gaps) {
    tensor *table = tensor_create(f, type, dimensions, gaps);
    for (uint64_t row = 0; row < table->rows; row++)
        weights_fill(type, &f->random, tensor_row(table, row), table->columns);
    tensor_upload(table);
    return table;
}

/* Every third is outside the rows. */
static tensor *random_ids(const tensor *table, shape dimensions, spacing gaps) {
    const int32_t rows = (int32_t)table->view.shape[1];
    const int32_t outside[] = {rows, -1, INT32_MAX, INT32_MIN, rows + 1, 1 << 30};
    tensor *ids = tensor_create(table->fixture, GPUHAL_TYPE_I32, dimensions, gaps);
    for (uint64_t i = 0; i < ids->count; i++)
        tensor_set(ids, i,
                   i % 3 == 2 ? outside[i / 3 % GHAL_COUNT(outside)]
                   : i        ? (int32_t)random_below(&table->fixture->random, (uint64_t)rows)
                              : rows - 1);
    tensor_upload(ids);
    return ids;
}

static void check_gather(const tensor *table, const tensor *ids, spacing gaps, float scale) {
    fixture *f = table->fixture;
    const uint64_t *n = ids->view.shape, *held = table->view.shape;
    tensor *output =
        tensor_create(f, GPUHAL_TYPE_F32, SHAPE(table->columns, n[0], n[1], n[2]), gaps);
    float *values = fixture_allocate(f, table->columns * sizeof *values);
    for (uint64_t i = 0; i < ids->count; i++) {
        const double id = tensor_get(ids, i);
        if (id < 0 || id >= (double)held[1])
            continue;
        const uint64_t batch = i / n[0] % n[1] % held[2] + i / n[0] / n[1] % held[3] * held[2];
        assert_ok(gpuhal_dequantize(
            NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = table->view.type,
                              .output_type = GPUHAL_TYPE_F32, .count = table->columns,
                              .input = tensor_row(table, batch * held[1] + (uint64_t)id),
                              .output = values, .scale = scale)));
        for (uint64_t column = 0; column < table->columns; column++)
            output->expected[i * table->columns + column] = values[column];
    }
    assert_ok(gpuhal_op_gather(f->queue,
                               GPUHAL_DESC(gpuhal_gather_desc, .scale = scale, .table = table->view,
                                           .ids = ids->view, .output = output->view)));
    tensor_check_exact(output);
}

static void every_type_is_gathered_exactly(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++)
        for (spacing gaps = PACKED; gaps <= STRIDED; gaps++) {
            const gpuhal_type type = weight_types[t];
            begin_case("%s, spacing %d", gpuhal_type_get_info(type)->name, (int)gaps);
            assert_true(gpuhal_op_is_supported(f->device, GPUHAL_OP_GATHER, type));
            const tensor *table = random_table(f, type, SHAPE(ragged_columns(type), 5, 2), gaps);
            check_gather(table, random_ids(table, SHAPE(4, 2), gaps), gaps,
                         gaps == PACKED && type != GPUHAL_TYPE_I2_S ? 0 : -0.3f);
        }
}

static void each_list_of_ids_reads_its_own_matrix_or_a_shared_one(fixture *f) {
    for (int own = 0; own < 4; own++)
        for (spacing gaps = PACKED; gaps <= SWAPPED; gaps++) {
            begin_case("mask of the table's own axes %d, spacing %d", own, (int)gaps);
            const tensor *table = random_table(
                f, GPUHAL_TYPE_F16, SHAPE(13, 7, own & 1 ? 3 : 1, own & 2 ? 2 : 1), gaps);
            check_gather(table, random_ids(table, SHAPE(5, 3, 2), (gaps + 1) % 4), (gaps + 2) % 4,
                         0);
        }
}

/* One column is how a mixture of experts picks its weights. */
static void rows_of_any_length_are_gathered(fixture *f) {
    static const uint64_t lengths[] = {1, 8, 1024, 1025, 2051};
    for (size_t i = 0; i < GHAL_COUNT(lengths); i++) {
        begin_case("%d columns", (int)lengths[i]);
        const tensor *table = random_table(f, GPUHAL_TYPE_F32, SHAPE(lengths[i], 6, 3), STRIDED);
        check_gather(table, random_ids(table, SHAPE(4, 3), PACKED), i % 2 ? STRIDED : PACKED, 0);
    }
}

/* More than a GPU has workgroups on one axis. */
static void many_ids_are_all_gathered(fixture *f) {
    require_speed(f);
    const tensor *table = random_table(f, GPUHAL_TYPE_F32, SHAPE(2, 1000), PACKED);
    check_gather(table, random_ids(table, SHAPE(66000), PACKED), PACKED, 0);
}

static void ids_outside_give_zeros_whatever_the_table_and_scale(fixture *f) {
    static const int32_t outside[] = {3, -1, INT32_MIN};
    tensor *table = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(9, 3), PACKED);
    check_gather(table, tensor_of_ids(f, SHAPE(3), PACKED, outside), PACKED, INFINITY);
    table->view.shape[1] = 0;
    check_gather(table, tensor_of_ids(f, SHAPE(1), PACKED, &(int32_t){0}), PACKED, 0);
}

static void small_cases_are_gathered(fixture *f) {
    const tensor *table = random_table(f, GPUHAL_TYPE_Q4_0, SHAPE(96, 5, 2, 2), STRIDED);
    check_gather(table, random_ids(table, SHAPE(3, 2, 2), STRIDED), STRIDED, 0);
}

SWEEP(op_gather, TEST(small_cases_are_gathered), TEST(every_type_is_gathered_exactly),
      TEST(each_list_of_ids_reads_its_own_matrix_or_a_shared_one),
      TEST(rows_of_any_length_are_gathered), TEST(many_ids_are_all_gathered),
      TEST(ids_outside_give_zeros_whatever_the_table_and_scale))
