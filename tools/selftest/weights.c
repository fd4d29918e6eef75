/* The ops that decode one type of weights, against the host's decoder. */
#include "selftest/checks.h"

#include "common/random.h"

enum { COLUMNS = 512, ROWS = 32, TOKENS = 17 };

static uint8_t draw_byte(void *r) {
    return (uint8_t)rig_random(r);
}

static void check_product(rig *r, const char *what, const gpuhal_weight *weight, uint32_t tokens,
                          uint32_t flags) {
    const float *matrix = r->inputs[0];
    float *x = r->inputs[1];
    gpuhal_view input = rig_floats(r, x, COLUMNS, tokens, 0);
    gpuhal_view output = rig_tensor(r, GPUHAL_TYPE_F32, NULL, ROWS, tokens, 0);
    RIG_OP(r, matmul, .flags = flags, .weight = weight, .input = input, .output = output);
    for (uint32_t i = 0; i < ROWS * tokens; i++)
        r->expected[i] =
            cli_reference_dot(&matrix[i % ROWS * COLUMNS], &x[i / ROWS * COLUMNS], COLUMNS);
    rig_compare(r, what, output,
                flags & GPUHAL_MATMUL_PRECISE ? CLI_PRECISE_BOUND : CLI_MATMUL_BOUND);
}

void check_weights(rig *r) {
    const gpuhal_type_info *type = gpuhal_type_get_info(r->type);
    float *matrix = r->inputs[0];
    for (uint32_t i = 0; i < ROWS * COLUMNS / type->block_weights; i++)
        RIG_DO(r,
               cli_random_block(type, 0.1, 10, draw_byte, r, r->raw.bytes + i * type->block_bytes,
                                matrix + i * type->block_weights));
    gpuhal_weight *weight = NULL;
    RIG_DO(r,
           gpuhal_weight_create(
               r->device,
               GPUHAL_DESC(gpuhal_weight_desc, .type = r->type, .rank = 2, .shape = {COLUMNS, ROWS},
                           .layout = GPUHAL_LAYOUT_OPTIMAL, .scale = 1, .data = r->raw.bytes),
               &weight));

    gpuhal_view blocks = rig_tensor(r, r->type, r->raw.bytes, COLUMNS, ROWS, 0);
    gpuhal_view expanded = rig_tensor(r, GPUHAL_TYPE_F32, NULL, COLUMNS, ROWS, 0);
    RIG_OP(r, convert, .input = blocks, .output = expanded);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        r->expected[i] = matrix[i];
    rig_compare(r, "convert", expanded, CLI_PRECISE_BOUND);

    const int32_t id = ROWS - 2;
    gpuhal_view ids = rig_tensor(r, GPUHAL_TYPE_I32, &id, 1, 0, 0);
    gpuhal_view row = rig_tensor(r, GPUHAL_TYPE_F32, NULL, COLUMNS, 1, 0);
    RIG_OP(r, embed, .table = weight, .ids = ids, .output = row);
    for (int i = 0; i < COLUMNS; i++)
        r->expected[i] = matrix[id * COLUMNS + i];
    rig_compare(r, "embed", row, CLI_PRECISE_BOUND);

    check_product(r, "precise matmul", weight, 3, GPUHAL_MATMUL_PRECISE);
    check_product(r, "matvec", weight, 1, 0);
    check_product(r, "matmul", weight, TOKENS, 0);
    gpuhal_weight_release(weight);
}
