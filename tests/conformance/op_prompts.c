/* A GPU's batches: each way that they are cut into tiles, and weights far from the usual sizes. */
#include "conformance/op_device.h"
#include "conformance/op_product.h"

#include "support/random.h"
#include "support/weights.h"

#include <math.h>
#include <string.h>

enum { EVERY_FUSION = FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE | FUSE_NORM | FUSE_SILU_GATE };

/* With 11 bits of each factor. Rounding either to bf16 would give 1.6e-3. */
#define HALF_BOUND 1e-3

static const gpuhal_type types[] = {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q6_K,  GPUHAL_TYPE_MXFP4,
                                    GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_IQ2_S, GPUHAL_TYPE_F16,
                                    GPUHAL_TYPE_F32};

static void check_halves(fixture *f, product p) {
    const bool is_bf16 = gpuhal_weight_get_info(p.weight->weight)->type == GPUHAL_TYPE_BF16;
    p.bound = f->info->dialect == GPUHAL_DIALECT_CUDA && !is_bf16 ? HALF_BOUND : 0;
    check_product(f, &p);
}

static void every_type_but_bf16_keeps_eleven_bits(fixture *f) {
    require_gpu(f);
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        const uint64_t unit = ghal_max(gpuhal_type_get_info(weight_types[t])->block_weights, 64);
        matrix m = matrix_random(f, weight_types[t], SHAPE(1024 + unit, 132), BUFFER_END);
        check_halves(f, (product){&m, 90});
    }
}

/* From rows that fill a large GPU to so few that the columns are split. Each ends inside a tile. */
static void fusions_apply_to_each_shape_of_tile(fixture *f) {
    static const struct {
        uint64_t columns, rows, tokens;
    } sizes[] = {{512, 16004, 250}, {2304, 4092, 500}, {2304, 8196, 40}, {4352, 260, 70}};
    require_gpu(f);
    for (size_t t = 0; t < GHAL_COUNT(types); t++)
        for (size_t i = t % 2; i < GHAL_COUNT(sizes); i += t ? 2 : 1) {
            const shape n = SHAPE(sizes[i].columns, sizes[i].rows);
            matrix m = matrix_random(f, types[t], n, BUFFER_END);
            matrix gate = matrix_random(f, types[t], n, OWN_BUFFER);
            matrix more =
                matrix_random(f, types[(t + 1) % GHAL_COUNT(types)], SHAPE(n.n[0], 72), OWN_BUFFER);
            check_product(f, &(product){&m, sizes[i].tokens, EVERY_FUSION, &gate});
            check_product(
                f, &(product){&m, sizes[i].tokens, FUSE_BIAS | FUSE_RESIDUAL, .also = {&more}});
        }
}

/* The experts' counts take each width of product, and one takes several tiles. */
static void experts_finish_their_own_tiles(fixture *f) {
    enum { SLOTS = 2, TOKENS = 400, EXPERTS = 24 };
    require_gpu(f);
    int32_t ids[SLOTS * TOKENS];
    for (size_t i = 0; i < GHAL_COUNT(ids); i++)
        ids[i] = (int32_t)random_below(&f->random, 1 + random_below(&f->random, EXPERTS + 2)) - 1;
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        const uint64_t unit = ghal_max(gpuhal_type_get_info(types[t])->block_weights, 64);
        matrix m = matrix_random(f, types[t], SHAPE(256 + unit, 708, EXPERTS), BUFFER_END);
        matrix gate = matrix_random(f, types[t], SHAPE(256 + unit, 708, EXPERTS), OWN_BUFFER);
        check_product(f, &(product){&m, TOKENS, EVERY_FUSION, &gate, .slots = SLOTS,
                                    .input_per_slot = t % 2, ids});
    }
}

/* More columns than a thread block holds in registers, and more tokens than one pass takes. */
static void long_rows_and_long_prompts_match(fixture *f) {
    require_gpu(f);
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        matrix wide = matrix_random(f, types[t], SHAPE(20480 + 256, 24), OWN_BUFFER);
        matrix small = matrix_random(f, types[t], SHAPE(256, 24), OWN_BUFFER);
        check_halves(f, (product){&wide, 37, FUSE_NORM});
        check_halves(f, (product){&small, 4200, FUSE_RESIDUAL});
    }
}

/* The scales of the smaller are subnormal. */
static void weights_may_fill_the_range_of_f16(fixture *f) {
    enum { COLUMNS = 1024, ROWS = 48 };
    static const gpuhal_type quantised[] = {GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_Q4_0, GPUHAL_TYPE_F16};
    static const float deviations[] = {1e-5f, 5e3f};
    require_gpu(f);
    float *values = fixture_allocate(f, sizeof(float[ROWS][COLUMNS]));
    for (size_t d = 0; d < GHAL_COUNT(deviations); d++) {
        for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++)
            values[i] = deviations[d] * random_normal(&f->random);
        for (size_t t = 0; t < GHAL_COUNT(quantised); t++) {
            matrix m = matrix_quantised(f, quantised[t], SHAPE(COLUMNS, ROWS), OWN_BUFFER, values);
            check_halves(f, (product){&m, 40});
        }
    }
}

static void scale_block(gpuhal_type type, void *block, uint64_t column, int power) {
    /* Exponents that grow along the row, after blocks of zeros. */
    if (type == GPUHAL_TYPE_MXFP4)
        *(uint8_t *)block =
            column < 320 ? 0 : (uint8_t)(*(uint8_t *)block + power + (int)(column / 200));
    else
        *(float *)block = ldexpf(*(float *)block, power);
}

static void mxfp4_and_f32_may_pass_the_range_of_f16(fixture *f) {
    static const gpuhal_type ranging[] = {GPUHAL_TYPE_MXFP4, GPUHAL_TYPE_F32};
    require_gpu(f);
    for (size_t t = 0; t < GHAL_COUNT(ranging); t++)
        for (int power = -50; power <= 50; power += 50) {
            matrix m = matrix_changed(f, ranging[t], SHAPE(1344, 48), scale_block, power);
            check_halves(f, (product){&m, 40});
        }
}

/* Some blocks get the largest scale that there is, which is `at` bytes into them. */
static void enlarge_block(gpuhal_type type, void *block, uint64_t column, int at) {
    (void)type;
    if (column % 768 == 256)
        memcpy((char *)block + at, &(uint16_t){0x7bff}, sizeof(uint16_t));
}

static void quantised_weights_may_pass_the_range_of_f16(fixture *f) {
    static const struct {
        gpuhal_type type;
        int scale_at;
    } cases[] = {
        {GPUHAL_TYPE_Q8_0}, {GPUHAL_TYPE_Q4_K}, {GPUHAL_TYPE_Q6_K, 208}, {GPUHAL_TYPE_IQ3_S}};
    for (size_t i = 0; i < GHAL_COUNT(cases); i++) {
        matrix m =
            matrix_changed(f, cases[i].type, SHAPE(1280, 40), enlarge_block, cases[i].scale_at);
        check_product(f, &(product){&m, 6});
        check_product(f, &(product){&m, 40, FUSE_NORM | FUSE_BIAS});
        matrix other = matrix_random(f, cases[i].type, SHAPE(1280, 40), OWN_BUFFER);
        check_product(f, &(product){&m, 40, FUSE_SILU_GATE, &other});
        check_product(f, &(product){&other, 40, FUSE_SILU_GATE, &m});
    }
    matrix experts = matrix_changed(f, GPUHAL_TYPE_Q8_0, SHAPE(512, 24, 3), enlarge_block, 0);
    check_product(f, &(product){&experts, 37, .slots = 2});
}

SWEEP(op_prompts, TEST(every_type_but_bf16_keeps_eleven_bits),
      TEST(fusions_apply_to_each_shape_of_tile), TEST(experts_finish_their_own_tiles),
      TEST(long_rows_and_long_prompts_match), TEST(weights_may_fill_the_range_of_f16),
      TEST(mxfp4_and_f32_may_pass_the_range_of_f16),
      TEST(quantised_weights_may_pass_the_range_of_f16))
