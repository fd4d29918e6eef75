/* The ops that decode one type of weights, against the host's decoder. */
#include "selftest/checks.h"

#include "common/random.h"

#include <string.h>

enum { COLUMNS = 512, ROWS = 32, TOKENS = 17, OUTLIER = 500 };

static uint8_t draw_byte(void *r) {
    return (uint8_t)rig_random(r);
}

/* With `repeats`, each row's halves are equal. The values go to r->inputs[0]. */
static gpuhal_weight *make_weight(rig *r, bool repeats) {
    const gpuhal_type_info *type = gpuhal_type_get_info(r->type);
    const uint32_t half = COLUMNS / 2 / type->block_weights;
    for (uint32_t i = 0; i < ROWS * COLUMNS / type->block_weights; i++) {
        uint8_t *block = r->raw.bytes + i * type->block_bytes;
        float *values = r->inputs[0] + i * type->block_weights;
        if (repeats && i / half % 2) {
            memcpy(block, block - half * type->block_bytes, type->block_bytes);
            memcpy(values, values - COLUMNS / 2, type->block_weights * sizeof *values);
        } else {
            RIG_DO(r, cli_random_block(type, 0.1, 10, draw_byte, r, block, values));
        }
    }
    gpuhal_weight *weight = NULL;
    RIG_DO(r,
           gpuhal_weight_create(
               r->device,
               GPUHAL_DESC(gpuhal_weight_desc, .type = r->type, .rank = 2, .shape = {COLUMNS, ROWS},
                           .layout = GPUHAL_LAYOUT_OPTIMAL, .scale = 1, .data = r->raw.bytes),
               &weight));
    return weight;
}

/* `input` holds r->inputs[1]. */
static void check_product(rig *r, const char *what, const gpuhal_weight *weight, gpuhal_view input,
                          uint32_t flags) {
    const float *matrix = r->inputs[0], *x = r->inputs[1];
    const uint32_t tokens = (uint32_t)input.shape[1];
    gpuhal_view output = rig_tensor(r, GPUHAL_TYPE_F32, NULL, ROWS, tokens, 0);
    RIG_OP(r, matmul, .flags = flags, .weight = weight, .input = input, .output = output);
    for (uint32_t i = 0; i < ROWS * tokens; i++)
        r->expected[i] =
            cli_reference_dot(&matrix[i % ROWS * COLUMNS], &x[i / ROWS * COLUMNS], COLUMNS);
    rig_compare(r, what, output,
                flags & GPUHAL_MATMUL_PRECISE ? CLI_PRECISE_BOUND : CLI_MATMUL_BOUND);
}

static gpuhal_view random_tokens(rig *r, uint32_t tokens) {
    return rig_floats(r, r->inputs[1], COLUMNS, tokens, 0);
}

/* Each outlier has its negative in the other half of the row, or it would swamp any error. */
static void check_outliers(rig *r) {
    gpuhal_weight *weight = make_weight(r, true);
    gpuhal_view input = random_tokens(r, TOKENS);
    for (uint32_t token = 0; token < TOKENS; token++) {
        float *at = &r->inputs[1][token * COLUMNS + rig_random(r) % (COLUMNS / 2)];
        at[0] = OUTLIER;
        at[COLUMNS / 2] = -OUTLIER;
    }
    RIG_DO(r, gpuhal_queue_write(r->queue, input.buffer, 0, r->inputs[1],
                                 sizeof(float[TOKENS][COLUMNS])));
    check_product(r, "matmul with outliers", weight, input, 0);
    input.shape[1] = 1;
    check_product(r, "matvec with outliers", weight, input, 0);
    gpuhal_weight_release(weight);
}

void check_weights(rig *r) {
    const float *matrix = r->inputs[0];
    gpuhal_weight *weight = make_weight(r, false);
    gpuhal_view blocks = rig_tensor(r, r->type, r->raw.bytes, COLUMNS, ROWS, 0);
    gpuhal_view expanded = rig_tensor(r, GPUHAL_TYPE_F32, NULL, COLUMNS, ROWS, 0);
    RIG_OP(r, convert, .input = blocks, .output = expanded, .scale = 1);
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

    check_product(r, "precise matmul", weight, random_tokens(r, 3), GPUHAL_MATMUL_PRECISE);
    check_product(r, "matvec", weight, random_tokens(r, 1), 0);
    check_product(r, "matmul", weight, random_tokens(r, TOKENS), 0);
    gpuhal_weight_release(weight);
    check_outliers(r);
}
