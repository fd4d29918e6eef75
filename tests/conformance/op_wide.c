/* Products with more columns than one workgroup of a software device gets through. */
#include "conformance/op_device.h"
#include "conformance/op_product.h"

static void runs_of_columns_take_every_fusion(fixture *f) {
    enum { COLUMNS = 262144 + 4096 };
    require_speed(f);
    matrix m = matrix_random(f, GPUHAL_TYPE_Q8_0, SHAPE(COLUMNS, 2), OWN_BUFFER);
    matrix gate = matrix_random(f, GPUHAL_TYPE_Q8_0, SHAPE(COLUMNS, 2), OWN_BUFFER);
    check_product(f, &(product){&m,
                                2,
                                FUSE_NORM | FUSE_BIAS | FUSE_SILU_GATE | FUSE_RESIDUAL_IN_PLACE,
                                &gate,
                                {&gate},
                                .precise = true});
}

static void a_row_of_millions_is_summed_whole(fixture *f) {
    require_speed(f);
    if (f->info->kind != GPUHAL_DEVICE_SOFTWARE)
        skip_because("only a software device limits its loops");
    matrix m = matrix_random(f, GPUHAL_TYPE_Q8_0, SHAPE(1 << 24, 1), OWN_BUFFER);
    check_product(f, &(product){&m, 1, .precise = true});
}

SWEEP(op_wide, TEST(runs_of_columns_take_every_fusion), TEST(a_row_of_millions_is_summed_whole))
