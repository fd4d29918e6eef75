/* Matmul. A relative error means little over a few values, so the cases with rounded activations
 * have some dozens of outputs at least. */
#include "conformance/graph_fixture.h"
#include "conformance/op_device.h"
#include "conformance/op_product.h"

#include "support/random.h"
#include "support/weights.h"

#include <math.h>

enum { EVERY_FUSION = FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE | FUSE_NORM | FUSE_SILU_GATE };

/* Those most likely to have kernels of their own, and one that has a scale. */
static const gpuhal_type common_types[] = {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q6_K, GPUHAL_TYPE_Q8_0,
                                           GPUHAL_TYPE_Q4_0, GPUHAL_TYPE_F16,  GPUHAL_TYPE_I2_S};

/* A matvec, a small batch and a large one. */
static const uint64_t batches[] = {1, 5, 19};

static void every_type_matches_at_every_batch_size(fixture *f) {
    static const uint64_t token_counts[] = {1, 2, 3, 8, 9, 33, 130};
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        assert_true(gpuhal_op_is_supported(f->device, GPUHAL_OP_MATMUL, weight_types[t]));
        matrix m = matrix_random(f, weight_types[t], SHAPE(512, 67), OWN_BUFFER);
        for (size_t i = 0; i < GHAL_COUNT(token_counts); i++)
            check_product_both_ways(f, (product){&m, token_counts[i]});
    }
}

static void every_type_takes_ragged_rows_at_a_buffers_end(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        gpuhal_type type = weight_types[t];
        matrix m = matrix_random(f, type, SHAPE(ragged_columns(type), 131), BUFFER_END);
        for (size_t i = 0; i < GHAL_COUNT(batches); i++)
            check_product_both_ways(f,
                                    (product){&m, batches[i], .gaps = i == 1 ? STRIDED : PADDED});
    }
}

static void every_type_takes_every_fusion_when_repacked(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        /* The CPU repacks whole groups of 16 rows alone. */
        const shape sizes[] = {SHAPE(256, 203), SHAPE(ragged_columns(weight_types[t]), 48)};
        for (size_t s = 0; s < GHAL_COUNT(sizes); s++) {
            matrix m = matrix_random(f, weight_types[t], sizes[s], REPACKED);
            matrix gate = matrix_random(f, weight_types[t], sizes[s], REPACKED);
            for (size_t i = 0; i < GHAL_COUNT(batches); i++)
                check_product_both_ways(f, (product){&m, batches[i], EVERY_FUSION, &gate});
        }
    }
}

static void one_block_and_one_row_are_enough(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        gpuhal_type type = weight_types[t];
        uint64_t block = gpuhal_type_get_info(type)->block_weights;
        matrix narrow = matrix_random(f, type, SHAPE(block, 97), BUFFER_END);
        matrix flat = matrix_random(f, type, SHAPE(256, 1), BUFFER_END);
        check_product_both_ways(f, (product){&narrow, 1});
        check_product_both_ways(f, (product){&flat, 67});
    }
}

static void each_fusion_works_alone(fixture *f) {
    for (size_t t = 0; t < GHAL_COUNT(common_types); t++) {
        matrix m = matrix_random(f, common_types[t], SHAPE(256, 301), OWN_BUFFER);
        matrix gate = matrix_random(f, common_types[t], SHAPE(256, 301), OWN_BUFFER);
        for (unsigned fusion = 1; fusion <= FUSE_GELU_GATE; fusion *= 2)
            for (size_t i = 0; i < GHAL_COUNT(batches); i++)
                check_product_both_ways(f, (product){&m, batches[i], fusion, &gate,
                                                     .deviation = fusion == FUSE_NORM ? 40 : 1});
    }
}

static void fusions_combine_on_strided_views(fixture *f) {
    static const unsigned fusions[] = {
        FUSE_NORM | FUSE_SILU_GATE,
        FUSE_BIAS | FUSE_RESIDUAL,
        FUSE_BIAS | FUSE_RESIDUAL | FUSE_NORM | FUSE_GELU_GATE,
        EVERY_FUSION,
    };
    for (size_t t = 0; t < GHAL_COUNT(common_types); t++) {
        /* Every other gate is of another type than its weight. */
        matrix m = matrix_random(f, common_types[t], SHAPE(256, 301), OWN_BUFFER);
        matrix gate = matrix_random(f, common_types[t / 2 * 2], SHAPE(256, 301), OWN_BUFFER);
        for (size_t u = 0; u < GHAL_COUNT(fusions); u++)
            for (size_t i = 0; i < GHAL_COUNT(batches); i++)
                check_product(f, &(product){&m, batches[i], fusions[u], &gate, .gaps = STRIDED,
                                            .precise = (u + i) % 2});
    }
}

static void further_projections_may_differ_in_type_and_rows(fixture *f) {
    static const gpuhal_type types[][3] = {
        {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q4_K},
        {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_Q6_K},
        {GPUHAL_TYPE_Q6_K, GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_Q4_K},
        {GPUHAL_TYPE_F16, GPUHAL_TYPE_IQ2_XS, GPUHAL_TYPE_I2_S},
    };
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        matrix q = matrix_random(f, types[t][0], SHAPE(512, 201), OWN_BUFFER);
        matrix gate = matrix_random(f, types[t][0], SHAPE(512, 201), OWN_BUFFER);
        matrix k = matrix_random(f, types[t][1], SHAPE(512, 64), OWN_BUFFER);
        matrix v = matrix_random(f, types[t][2], SHAPE(512, 75), BUFFER_END);
        for (size_t i = 0; i < GHAL_COUNT(batches); i++) {
            check_product_both_ways(f, (product){&q, batches[i], .also = {&v}});
            check_product_both_ways(f, (product){&q, batches[i], FUSE_NORM, .also = {&k, &v}});
            check_product_both_ways(
                f, (product){&q, batches[i], EVERY_FUSION, &gate, {&k, &v}, .gaps = PADDED});
        }
    }
}

/* Past the range of f16 at both ends, where a block's scale might be kept. */
static void inputs_may_be_huge_tiny_or_zero(fixture *f) {
    static const float deviations[] = {1e9f, 1e-9f};
    for (size_t t = 0; t < GHAL_COUNT(common_types); t++) {
        matrix m = matrix_random(f, common_types[t], SHAPE(512, 67), OWN_BUFFER);
        for (size_t i = 0; i < GHAL_COUNT(batches); i++) {
            for (size_t d = 0; d < GHAL_COUNT(deviations); d++)
                check_product_both_ways(f, (product){&m, batches[i], .deviation = deviations[d]});
            check_product_both_ways(f, (product){&m, batches[i], .zero_token = true});
            check_product(f, &(product){&m, batches[i], FUSE_NORM, .zero_token = true});
            check_product(
                f, &(product){&m, batches[i], FUSE_NORM, .zero_token = true, .no_epsilon = true});
        }
    }
}

static void each_slot_uses_its_expert(fixture *f) {
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        matrix m = matrix_random(f, weight_types[t], SHAPE(256, 75, 5), t % 3);
        check_product_both_ways(f, (product){&m, 1, .slots = 3});
        check_product_both_ways(f, (product){&m, 9, .slots = 2, .input_per_slot = true});
    }
}

static void experts_take_fusions_and_ids_outside_the_stack(fixture *f) {
    static const int32_t ids[] = {4, -1, 0, 5, 2, 2, INT32_MAX, INT32_MIN, 1};
    for (size_t t = 0; t < GHAL_COUNT(common_types); t++) {
        matrix m = matrix_random(f, common_types[t], SHAPE(256, 101, 5), OWN_BUFFER);
        matrix gate = matrix_random(f, common_types[t], SHAPE(256, 101, 5), OWN_BUFFER);
        for (int per_slot = 0; per_slot < 2; per_slot++) {
            product p = {&m, 3, FUSE_BIAS, &gate, .slots = 3, .input_per_slot = per_slot, ids};
            check_product_both_ways(f, p);
            p.fusions = EVERY_FUSION;
            p.gaps = per_slot ? STRIDED : PACKED;
            check_product_both_ways(f, p);
        }
    }
}

/* As a batch's padding might be. */
static void an_id_outside_the_stack_may_have_any_input(fixture *f) {
    enum { COLUMNS = 256, TOKENS = 40 };
    static const int32_t ids[TOKENS] = {-1, 1};
    float *input = fixture_allocate(f, sizeof(float[TOKENS][COLUMNS]));
    for (int i = 0; i < TOKENS * COLUMNS; i++)
        input[i] = i < COLUMNS ? NAN : random_normal(&f->random);
    matrix m = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(COLUMNS, 36, 2), OWN_BUFFER);
    for (uint64_t tokens = 2; tokens <= TOKENS; tokens += 19)
        check_product(
            f, &(product){&m, tokens, EVERY_FUSION, &m, .input = input, .slots = 1, .ids = ids});
}

/* As when a few conversations decode together. The longer rows are split among workgroups. */
static void a_few_tokens_match_in_every_type(fixture *f) {
    static const uint64_t token_counts[] = {1, 3, 7, 13, 32};
    require_gpu(f);
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        const gpuhal_type type = weight_types[t];
        const uint64_t unit = ghal_max(gpuhal_type_get_info(type)->block_weights, 64);
        matrix tall = matrix_random(f, type, SHAPE(3 * unit, 4501), BUFFER_END);
        matrix wide = matrix_random(f, type, SHAPE(41 * 256 + unit, 37), OWN_BUFFER);
        matrix gate = matrix_random(f, type, SHAPE(41 * 256 + unit, 37), BUFFER_END);
        matrix other = matrix_random(f, GPUHAL_TYPE_Q8_0, SHAPE(41 * 256 + unit, 5), OWN_BUFFER);
        for (size_t i = 0; i < GHAL_COUNT(token_counts); i++) {
            const uint64_t tokens = token_counts[i];
            check_product(f, &(product){&tall, tokens, .zero_token = true});
            check_product(
                f, &(product){&wide, tokens, EVERY_FUSION, &gate, {&other, &gate}, .gaps = PADDED});
        }
    }
}

/* A workgroup's rows may lie far apart, and long rows with no norm may be packed in pairs. */
static void a_few_tokens_take_fusions_on_tall_and_wide_weights(fixture *f) {
    enum { ADDITIONS = FUSE_BIAS | FUSE_RESIDUAL_IN_PLACE };
    static const uint64_t token_counts[] = {3, 7, 13, 29};
    require_gpu(f);
    matrix tall = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(256, 20011), BUFFER_END);
    matrix gate = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(256, 20011), OWN_BUFFER);
    matrix wide = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(14336, 2502), OWN_BUFFER);
    for (size_t i = 0; i < GHAL_COUNT(token_counts); i++) {
        check_product(f, &(product){&tall, token_counts[i], EVERY_FUSION, &gate, {&gate}});
        check_product(f, &(product){&tall, token_counts[i], ADDITIONS, .gaps = PADDED});
        check_product(f, &(product){&wide, token_counts[i], ADDITIONS});
    }
}

/* One expert gets no token, and one gets more than a GPU takes at a time. */
static void a_few_tokens_are_grouped_by_expert(fixture *f) {
    enum { SLOTS = 8, MOST_TOKENS = 32 };
    static const gpuhal_type types[] = {GPUHAL_TYPE_Q6_K, GPUHAL_TYPE_MXFP4, GPUHAL_TYPE_IQ3_S};
    static const uint64_t token_counts[] = {5, 17, MOST_TOKENS};
    require_gpu(f);
    int32_t ids[SLOTS * MOST_TOKENS];
    for (size_t i = 0; i < GHAL_COUNT(ids); i++)
        ids[i] = i % 3 ? (int32_t)random_below(&f->random, 41) - 2 : 7;
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        const shape n = SHAPE(t == 1 ? 1088 : 768, 139, 40);
        matrix m = matrix_random(f, types[t], n, BUFFER_END);
        matrix gate = matrix_random(f, types[t], n, OWN_BUFFER);
        for (size_t i = 0; i < GHAL_COUNT(token_counts); i++) {
            product p = {&m, token_counts[i], .slots = SLOTS, .input_per_slot = true, ids};
            check_product(f, &p);
            p = (product){&m,      token_counts[i], EVERY_FUSION, &gate,
                          {&gate}, .slots = SLOTS,  .ids = ids};
            check_product(f, &p);
        }
    }
}

/* Enough for each size of a GPU's tiles. One expert gets no token, and one gets several tiles. */
static void a_prompt_is_grouped_by_expert(fixture *f) {
    enum { SLOTS = 3, MOST_TOKENS = 150 };
    static const gpuhal_type types[] = {GPUHAL_TYPE_Q4_K, GPUHAL_TYPE_MXFP4, GPUHAL_TYPE_BF16};
    static const int32_t choices[] = {0, 0, 0, 0, 1, 3, 4, 4, -1, 5};
    require_speed(f);
    int32_t ids[SLOTS * MOST_TOKENS];
    for (size_t i = 0; i < GHAL_COUNT(ids); i++)
        ids[i] = choices[random_below(&f->random, GHAL_COUNT(choices))];
    for (size_t t = 0; t < GHAL_COUNT(types); t++) {
        const shape n = SHAPE(t == 1 ? 320 : 768, 133, 5);
        matrix m = matrix_random(f, types[t], n, BUFFER_END);
        matrix gate = matrix_random(f, types[t], n, OWN_BUFFER);
        for (uint64_t tokens = 6; tokens <= MOST_TOKENS; tokens *= 5) {
            check_product(f, &(product){&m, tokens, .slots = SLOTS, .input_per_slot = true, ids});
            check_product(f, &(product){&m, tokens, .gaps = SWAPPED, .slots = SLOTS, .ids = ids});
            check_product(f, &(product){&m,
                                        tokens,
                                        EVERY_FUSION,
                                        &gate,
                                        {&gate},
                                        .gaps = PADDED,
                                        .slots = SLOTS,
                                        .ids = ids});
        }
    }
}

static void weights_in_several_segments_match(fixture *f) {
    use_small_bindings(f, 24 << 10);
    for (size_t t = 0; t < GHAL_COUNT(common_types); t++) {
        gpuhal_type type = common_types[t];
        matrix m = matrix_random(f, type, SHAPE(768, 301), t % 3);
        matrix gate = matrix_random(f, common_types[t / 2 * 2], SHAPE(768, 301), OWN_BUFFER);
        matrix stack = matrix_random(f, type, SHAPE(768, 101, 5), OWN_BUFFER);
        assert_true(gpuhal_weight_get_info(m.weight)->segment_count > 1);
        check_product_both_ways(f, (product){&m, 1});
        check_product_both_ways(f, (product){&m, 3, EVERY_FUSION, &gate, {&gate}});
        check_product_both_ways(f, (product){&stack, 3, FUSE_BIAS | FUSE_RESIDUAL, .slots = 3});
    }
}

/* Llama 3 8B's feed-forward block and Q/K/V. */
static void model_sized_layers_match(fixture *f) {
    static const uint64_t token_counts[] = {1, 8, 70};
    require_gpu(f);
    for (size_t t = 0; t < 2; t++) {
        matrix up = matrix_random(f, common_types[t], SHAPE(4096, 14336), REPACKED);
        matrix gate = matrix_random(f, common_types[t], SHAPE(4096, 14336), REPACKED);
        matrix down = matrix_random(f, common_types[t], SHAPE(14336, 4096), REPACKED);
        matrix q = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(4096, 4096), OWN_BUFFER);
        matrix k = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(4096, 1024), OWN_BUFFER);
        matrix v = matrix_random(f, common_types[t], SHAPE(4096, 1024), OWN_BUFFER);
        for (size_t i = 0; i < GHAL_COUNT(token_counts); i++) {
            uint64_t tokens = token_counts[i];
            check_product(f, &(product){&up, tokens, FUSE_NORM | FUSE_SILU_GATE, &gate});
            check_product(f, &(product){&down, tokens, FUSE_RESIDUAL_IN_PLACE});
            check_product(f, &(product){&q, tokens, FUSE_NORM, .also = {&k, &v}});
        }
        check_product(f, &(product){&down, 1, .precise = true});
    }
}

static void model_sized_matvecs_match_for_every_type(fixture *f) {
    require_gpu(f);
    matrix vocabulary = matrix_random(f, GPUHAL_TYPE_Q6_K, SHAPE(4096, 70001), BUFFER_END);
    check_product_both_ways(f, (product){&vocabulary, 1, FUSE_NORM});
    check_product(f, &(product){&vocabulary, 3});
    check_product(f, &(product){&vocabulary, 14, FUSE_NORM});
    for (size_t t = 0; t < 3; t++) { /* as wide as Llama 3 70B's down projection */
        matrix m = matrix_random(f, common_types[t], SHAPE(28672, 601), BUFFER_END);
        check_product(f, &(product){&m, 1, FUSE_RESIDUAL_IN_PLACE});
    }
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        matrix m = matrix_random(f, weight_types[t], SHAPE(4096, 2051), BUFFER_END);
        for (uint64_t tokens = 1; tokens <= 9; tokens *= 3)
            check_product(f, &(product){&m, tokens});
    }
}

/* Wider than a GPU's workgroup memory holds in f32. */
/* Widths that leave a warp's lanes idle, and one at which a gate needs more warps than there are.
 * Each runs twice, since CUDA's launches alternate between two sizes of block. */
static void awkward_widths_match(fixture *f) {
    static const uint64_t shapes[][2] = {{768, 8192},  {2880, 5760}, {64, 40000},
                                         {2304, 3002}, {16384, 140}, {18432, 140}};
    require_gpu(f);
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++)
        for (size_t i = t % 2; i < GHAL_COUNT(shapes); i += 2) {
            const gpuhal_type_info *type = gpuhal_type_get_info(weight_types[t]);
            const uint64_t columns = ghal_round_up(shapes[i][0], type->block_weights);
            matrix m = matrix_random(f, type->type, SHAPE(columns, shapes[i][1]), BUFFER_END);
            matrix gate = matrix_random(f, type->type, SHAPE(columns, shapes[i][1]), OWN_BUFFER);
            for (int turn = 0; turn < 4; turn++)
                check_product(f, turn < 2 ? &(product){&m, 1, FUSE_BIAS | FUSE_SILU_GATE, &gate}
                                          : &(product){&m, 1, FUSE_RESIDUAL, .also = {&gate}});
        }
}

/* A GPU may start on the ids before the op that writes them has run. */
static void ids_may_come_from_the_op_before(fixture *f) {
    enum { SLOTS = 4, COLUMNS = 768, ROWS = 2048 };
    static const int32_t ids[][SLOTS] = {{0, 1, -1, 3}, {2, 1, 4, 7}};
    require_gpu(f);
    const matrix m = matrix_random(f, GPUHAL_TYPE_Q4_K, SHAPE(COLUMNS, ROWS, 5), OWN_BUFFER);
    const tensor *slow = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(4096, 2048), PACKED, 1);
    const tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS, SLOTS, 1), PACKED, 1);
    const tensor *bias = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(ROWS, 5), PACKED, 1);
    const tensor *used = tensor_of_ids(f, SHAPE(SLOTS, 1), PACKED, ids[0]);
    tensor *outputs[2];
    gpuhal_command_list *list = fixture_list(f);
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    assert_ok(
        gpuhal_op_softmax(recorder, GPUHAL_DESC(gpuhal_softmax_desc, 0, slow->view, slow->view)));
    assert_ok(gpuhal_op_convert(recorder,
                                GPUHAL_DESC(gpuhal_convert_desc, 0,
                                            tensor_of_ids(f, SHAPE(SLOTS, 1), PACKED, ids[1])->view,
                                            used->view)));
    for (int i = 0; i < 2; i++) {
        outputs[i] = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(ROWS, SLOTS, 1), PACKED);
        assert_ok(
            gpuhal_op_matmul(i ? f->queue : recorder,
                             GPUHAL_DESC(gpuhal_matmul_desc, 0, m.weight, input->view,
                                         outputs[i]->view, bias->view, .expert_ids = used->view)));
        if (i)
            break;
        assert_ok(gpuhal_command_list_seal(list));
        assert_ok(gpuhal_queue_submit(f->queue, list));
        assert_ok(gpuhal_queue_finish(f->queue));
    }
    check_alike(outputs[0], outputs[1], PRECISE_BOUND);
}

static void very_long_rows_match(fixture *f) {
    for (size_t t = 0; t < 3; t++) {
        matrix m = matrix_random(f, common_types[t], SHAPE(t ? 14336 : 65536 + 256, 37), t % 3);
        check_product_both_ways(f, (product){&m, 1, FUSE_NORM});
        check_product_both_ways(f, (product){&m, 3});
    }
}

/* Wider than it holds in 16 bits, so a matvec takes them in parts. */
static void fusions_apply_once_to_rows_in_parts(fixture *f) {
    static const int32_t ids[] = {1, -1, 0, 1};
    for (size_t t = 0; t < 4; t++) {
        matrix m = matrix_random(f, common_types[t], SHAPE(90112 + 256, 19, 2), OWN_BUFFER);
        check_product(f, &(product){&m, 2, FUSE_BIAS | (t % 2 ? FUSE_RESIDUAL : 0), .gaps = PADDED,
                                    .slots = 2, .input_per_slot = true, ids});
    }
}

SWEEP(op_matmul, TEST(every_type_matches_at_every_batch_size),
      TEST(every_type_takes_ragged_rows_at_a_buffers_end),
      TEST(every_type_takes_every_fusion_when_repacked), TEST(one_block_and_one_row_are_enough),
      TEST(each_fusion_works_alone), TEST(fusions_combine_on_strided_views),
      TEST(further_projections_may_differ_in_type_and_rows), TEST(inputs_may_be_huge_tiny_or_zero),
      TEST(each_slot_uses_its_expert), TEST(experts_take_fusions_and_ids_outside_the_stack),
      TEST(an_id_outside_the_stack_may_have_any_input), TEST(a_few_tokens_match_in_every_type),
      TEST(a_few_tokens_take_fusions_on_tall_and_wide_weights),
      TEST(a_few_tokens_are_grouped_by_expert), TEST(a_prompt_is_grouped_by_expert),
      TEST(weights_in_several_segments_match), TEST(awkward_widths_match),
      TEST(ids_may_come_from_the_op_before), TEST(very_long_rows_match),
      TEST(fusions_apply_once_to_rows_in_parts), TEST(model_sized_layers_match),
      TEST(model_sized_matvecs_match_for_every_type))
