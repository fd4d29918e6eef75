/* A conformance suite for Vulkan alone: which kernels an op gets, and the edges of the tuned ones.
 */
#include "conformance/op_product.h"

#include "kernels/formats/unpackers.h"
#include "vulkan/tuned.h"

#include <string.h>

enum { EVERY_FUSION = FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE | FUSE_NORM | FUSE_SILU_GATE };

static const gpuhal_type tuned_types[] = {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q6_K, GPUHAL_TYPE_Q4_0,
                                          GPUHAL_TYPE_Q8_0};

static void check_route(fixture *f, product p, const char *kernels) {
    check_product(f, &p);
    assert_string_equal(noted_kernels(), kernels);
}

/* An odd number of blocks puts the rows at every alignment, and leaves some of a subgroup idle in a
 * row's last turn. There are more rows than subgroups, and more columns than one round of the
 * input. */
static void rows_may_take_several_turns_at_any_alignment(fixture *f) {
    require_tuned_kernels(f);
    for (size_t t = 0; t < GHAL_COUNT(tuned_types); t++) {
        uint64_t columns = t < 2 ? 256 * 17 : 64 * 67;
        matrix m = matrix_random(f, tuned_types[t], SHAPE(columns, 331), OWN_BUFFER);
        check_route(f, (product){&m, 1, FUSE_RESIDUAL_IN_PLACE}, "vulkan_matvec");
        check_route(f, (product){&m, 3, FUSE_NORM | FUSE_BIAS, .gaps = PADDED, .zero_token = true},
                    "vulkan_matvec");
    }
}

static void a_gate_and_further_projections_share_one_dispatch(fixture *f) {
    require_tuned_kernels(f);
    matrix q = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(768, 201), OWN_BUFFER);
    matrix gate = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(768, 201), OWN_BUFFER);
    matrix k = matrix_random(f, GPUHAL_TYPE_Q8_0, SHAPE(768, 64), BUFFER_END);
    matrix v = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(768, 75), OWN_BUFFER);
    check_route(f, (product){&q, 2, EVERY_FUSION, &gate, {&k, &v}}, "vulkan_matvec");
}

static void experts_take_the_tuned_kernel(fixture *f) {
    static const int32_t ids[] = {4, -1, 0, 5, 2, INT32_MIN};
    require_tuned_kernels(f);
    matrix m = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(256, 101, 5), OWN_BUFFER);
    check_route(
        f, (product){&m, 2, FUSE_BIAS | FUSE_RESIDUAL, .slots = 3, .input_per_slot = true, ids},
        "vulkan_matvec");
}

static void what_the_matvec_cannot_take_is_portable(fixture *f) {
    require_tuned_kernels(f);
    matrix m = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(256, 75), OWN_BUFFER);
    matrix floats = matrix_random(f, GPUHAL_TYPE_F16, SHAPE(256, 67), OWN_BUFFER);
    check_route(f, (product){&m, 1, .precise = true}, "portable_matmul");
    check_route(f, (product){&m, 1, .gaps = STRIDED}, "portable_matmul");
    check_route(f, (product){&m, 1, FUSE_RESIDUAL_IN_PLACE, .also = {&floats}},
                "vulkan_matvec+vulkan_matvec_floats");
    check_route(f, (product){&floats, 1, FUSE_RESIDUAL_IN_PLACE, .also = {&m}},
                "vulkan_matvec+portable_matmul");
    /* A 16-byte load would pass this buffer's end. */
    matrix ragged = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(256, 75), BUFFER_END);
    check_route(f, (product){&ragged, 1}, "portable_matmul");
}

static void short_rows_take_half_of_a_subgroup(fixture *f) {
    require_tuned_kernels(f);
    const uint64_t rows = f->info->kind == GPUHAL_DEVICE_SOFTWARE ? 301 : 4501;
    matrix m = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(768, rows, 3), OWN_BUFFER);
    check_route(f, (product){&m, 1, EVERY_FUSION, &m, .slots = 2}, "vulkan_matvec");
    m = matrix_random(f, GPUHAL_TYPE_MXFP4, SHAPE(64 * 17, rows), OWN_BUFFER);
    check_route(f, (product){&m, 3, FUSE_RESIDUAL_IN_PLACE}, "vulkan_matvec_mxfp4");
}

static void a_router_of_floats_has_its_own_kernel(fixture *f) {
    static const gpuhal_type types[] = {GPUHAL_TYPE_F32, GPUHAL_TYPE_F16, GPUHAL_TYPE_BF16};
    require_tuned_kernels(f);
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        matrix m = matrix_random(f, types[t], SHAPE(t ? 8 * 45 : 8 * 1100, 33), BUFFER_END);
        check_route(f, (product){&m, 1, t ? FUSE_BIAS : 0}, "vulkan_matvec_floats");
        check_route(f, (product){&m, 1, FUSE_NORM | FUSE_BIAS}, "vulkan_matvec_floats");
    }
}

static void every_unpacker_has_a_matvec(fixture *f) {
#define LIST(NAME, name) GPUHAL_TYPE_##NAME,
    static const gpuhal_type types[] = {UNPACKED_TYPES(LIST)};
    require_tuned_kernels(f);
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        const uint64_t unit = ghal_max(gpuhal_type_get_info(types[t])->block_weights, 64);
        matrix m = matrix_random(f, types[t], SHAPE(5 * unit, 75), OWN_BUFFER);
        check_product(f, &(product){&m, 1, FUSE_BIAS});
        if (gpuhal_weight_get_info(m.weight)->scale == 1)
            assert_non_null(strstr(noted_kernels(), "vulkan_matvec"));
    }
}

static void rarer_types_take_a_dispatch_each(fixture *f) {
    require_tuned_kernels(f);
    matrix m = matrix_random(f, GPUHAL_TYPE_IQ4_NL, SHAPE(768, 101), OWN_BUFFER);
    matrix fp4 = matrix_random(f, GPUHAL_TYPE_MXFP4, SHAPE(768, 101), OWN_BUFFER);
    matrix other = matrix_random(f, GPUHAL_TYPE_Q4_0, SHAPE(768, 64), OWN_BUFFER);
    check_route(f, (product){&m, 3, EVERY_FUSION, &m, {&other, &m}},
                "vulkan_matvec_units+vulkan_matvec");
    check_route(f, (product){&fp4, 1, EVERY_FUSION, &fp4, {&other, &fp4}},
                "vulkan_matvec_mxfp4+vulkan_matvec");
}

/* op_attention and op_cache check the results. */
static void check_attention_route(fixture *f, uint64_t capacity, bool has_sinks,
                                  const char *kernels) {
    gpuhal_view cache = tensor_create(f, GPUHAL_TYPE_F16, SHAPE(128, 1, capacity), PACKED)->view;
    gpuhal_view position = tensor_create(f, GPUHAL_TYPE_I32, SHAPE(1), PACKED)->view;
    gpuhal_view sinks = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(1), PACKED)->view;
    note_kernels(
        f, GPUHAL_OP_ATTENTION,
        GPUHAL_DESC(gpuhal_attention_desc, .cache = {cache, cache, position},
                    .queries = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(128, 1), PACKED)->view,
                    .output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(128, 1), PACKED)->view,
                    .sinks = has_sinks ? sinks : (gpuhal_view){0}));
    assert_string_equal(noted_kernels(), kernels);
}

static void attention_is_split_only_for_a_long_cache(fixture *f) {
    require_tuned_kernels(f);
    check_attention_route(f, 512, false, "vulkan_attention");
    check_attention_route(f, 512, true, "vulkan_attention_sinks");
    check_attention_route(f, 1024, false, "vulkan_attention+portable_attention_merge");
    check_attention_route(f, 1024, true, "vulkan_attention+portable_attention_merge");
}

SWEEP(vulkan_tuned, TEST(rows_may_take_several_turns_at_any_alignment),
      TEST(a_gate_and_further_projections_share_one_dispatch), TEST(experts_take_the_tuned_kernel),
      TEST(short_rows_take_half_of_a_subgroup), TEST(a_router_of_floats_has_its_own_kernel),
      TEST(every_unpacker_has_a_matvec), TEST(rarer_types_take_a_dispatch_each),
      TEST(what_the_matvec_cannot_take_is_portable), TEST(attention_is_split_only_for_a_long_cache))
