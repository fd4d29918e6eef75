/* Every weight type's products at sizes that an interpreter such as Oclgrind gets through. */
#include "conformance/op_case.h"
#include "conformance/op_product.h"

#include "kernels/formats/unpackers.h"
#include "support/weights.h"

#include <stdlib.h>
#include <string.h>

static void every_decoder_stays_in_its_rows(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        gpuhal_type type = weight_types[t];
        matrix m = matrix_random(f, type, SHAPE(ragged_columns(type), 2), BUFFER_END);
        check_product(f, &(product){&m, 4, .precise = true});
    }
}

#define TYPE_OF(NAME, name) GPUHAL_TYPE_##NAME,
static const gpuhal_type unpacked_types[] = {UNPACKED_TYPES(TYPE_OF)};
static const gpuhal_type common_types[] = {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q6_K, GPUHAL_TYPE_Q8_0,
                                           GPUHAL_TYPE_Q4_0};

static bool has_integer_matvec(const fixture *f) {
    const gpuhal_dialect dialect = f->info->dialect;
    return !getenv("GPUHAL_KERNELS") && !f->baseline &&
           (dialect == GPUHAL_DIALECT_HIP || dialect == GPUHAL_DIALECT_METAL ||
            dialect == GPUHAL_DIALECT_OPENCL || dialect == GPUHAL_DIALECT_LEVEL_ZERO);
}

/* Other backends compile for each type, and get the rest from op_matmul. */
static void tuned_products_stay_in_their_rows(fixture *f) {
    const gpuhal_type *types = has_integer_matvec(f) ? unpacked_types : common_types;
    const size_t count =
        types == common_types ? GHAL_COUNT(common_types) : GHAL_COUNT(unpacked_types);
    for (size_t t = 0; t < count; t++) {
        matrix m = matrix_random(f, types[t], SHAPE(256, 15), BUFFER_END);
        check_product(f, &(product){&m, 5, FUSE_NORM | FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE});
        if (has_integer_matvec(f))
            assert_non_null(strstr(noted_kernels(), "integer_matvec"));
    }
}

/* No real device's bindings are this small, so its limit is lowered while the weight is made. */
static matrix in_segments(fixture *f, shape dimensions) {
    gpuhal_device_info *info = (gpuhal_device_info *)gpuhal_device_get_info(f->device);
    const uint64_t limit = info->max_binding_size;
    info->max_binding_size = 8000;
    const matrix m = matrix_random(f, GPUHAL_TYPE_Q6_K, dimensions, OWN_BUFFER);
    info->max_binding_size = limit;
    assert_true(gpuhal_weight_get_info(m.weight)->segment_count > 1);
    return m;
}

static void a_segment_may_end_at_any_row(fixture *f) {
    const matrix m = in_segments(f, SHAPE(1280, 19)), stack = in_segments(f, SHAPE(1280, 11, 3));
    check_product(f, &(product){&m, 2, FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE});
    check_product(f, &(product){&stack, 1, FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE, .slots = 4,
                                .ids = (int32_t[]){2, -1, 0, 1}});
}

SWEEP(op_small, TEST(every_decoder_stays_in_its_rows), TEST(tuned_products_stay_in_their_rows),
      TEST(a_segment_may_end_at_any_row))
