/* Every weight type's products at sizes that an interpreter such as Oclgrind gets through. */
#include "conformance/op_product.h"

#include "support/weights.h"

static void every_decoder_stays_in_its_rows(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        gpuhal_type type = weight_types[t];
        matrix m = matrix_random(f, type, SHAPE(ragged_columns(type), 2), BUFFER_END);
        check_product(f, &(product){&m, 4, .precise = true});
    }
}

static void tuned_products_stay_in_their_rows(fixture *f) {
    static const gpuhal_type types[] = {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q6_K, GPUHAL_TYPE_Q8_0,
                                        GPUHAL_TYPE_Q4_0};
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        matrix m = matrix_random(f, types[t], SHAPE(256, 15), BUFFER_END);
        check_product(f, &(product){&m, 5, FUSE_NORM | FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE});
    }
}

SWEEP(op_small, TEST(every_decoder_stays_in_its_rows), TEST(tuned_products_stay_in_their_rows))
