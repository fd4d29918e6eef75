/* A conformance suite for the limits of Vulkan's drivers, which WebGPU meets through them too. */
#include "conformance/op_product.h"

/* On lavapipe it is four bindings, and a binding's rows are more than one line of a grid. */
static void a_400_mib_weight_is_split_and_folded(fixture *f) {
    enum { SIZE = 400 << 20, COLUMNS = 496 };
    if (f->info->dialect != GPUHAL_DIALECT_VULKAN && f->info->dialect != GPUHAL_DIALECT_WEBGPU)
        skip_because("%s is not a Vulkan or WebGPU device", f->info->id);
    uint64_t rows = SIZE / (COLUMNS * sizeof(float)) + 1;
    matrix m = matrix_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS, rows), OWN_BUFFER);
    assert_true(gpuhal_weight_get_info(m.weight)->segment_count > SIZE / f->info->max_binding_size);
    check_product(f, &(product){&m, 1, FUSE_BIAS, .precise = true});
}

SWEEP(vulkan_limits, TEST(a_400_mib_weight_is_split_and_folded))
