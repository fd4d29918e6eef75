#include "init/self_test.h"

#include <gpuhal/backend.h>
#include <gpuhal/codec.h>
#include <gpuhal/ops.h>

#include "kernels/ops/signatures.h"
#include "platform/error.h"
#include "platform/float_mode.h"
#include "platform/numbers.h"

#include <math.h>
#include <string.h>

/* Every thread of a workgroup gets eight columns, and some get eight more. */
enum { COLUMNS = (PORTABLE_THREADS * 8 / 256 + 1) * 256, ROWS = 5, MOST_TOKENS = 9 };
enum { HEAD_SIZE = 128, HEADS = 2, CAPACITY = 64, POSITION = 50, PROMPT_TOKENS = 16 };
enum { ONE_HALF = 0x3800, SUBNORMAL = 0x0155 };

typedef struct product {
    gpuhal_type type;
    uint32_t flags;
    uint32_t tokens;
    uint32_t scales_at; /* in a block, which has this many halves there: */
    uint32_t scale_count;
    uint16_t scale;
    double tolerance; /* as a share of the root of the terms' squares */
} product;

/* The first is exact: its values are small multiples of a half, which add up alike in any order.
 * The others may round their input, to as few as 8 bits. */
static const product products[] = {
    {GPUHAL_TYPE_Q8_0, GPUHAL_MATMUL_PRECISE, 1, 0, 1, ONE_HALF, 0},
    {GPUHAL_TYPE_Q4_0, 0, 1, 0, 1, ONE_HALF, 0.03},
    {GPUHAL_TYPE_Q4_K, 0, 1, 0, 2, ONE_HALF, 0.03},
    {GPUHAL_TYPE_Q6_K, 0, 1, 208, 1, SUBNORMAL, 0.03},
    {GPUHAL_TYPE_Q8_0, 0, MOST_TOKENS, 0, 1, ONE_HALF, 0.03},
    {GPUHAL_TYPE_IQ4_NL, 0, 1, 0, 1, ONE_HALF, 0.03},
    {GPUHAL_TYPE_Q5_1, 0, 1, 0, 2, ONE_HALF, 0.03},
};

typedef struct operands {
    float input[MOST_TOKENS][COLUMNS]; /* attention's queries too */
    uint16_t keys[CAPACITY][HEAD_SIZE];
    uint16_t values[CAPACITY][HEAD_SIZE];
    int32_t positions[PROMPT_TOKENS];
} operands;

typedef struct bench {
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_buffer *operand_buffer;
    gpuhal_buffer *output_buffer;
    gpuhal_weight *weight;
    uint32_t random;

    operands operands;
    uint8_t blocks[ROWS * COLUMNS * 2];
    float weights[ROWS][COLUMNS];
    float cache[2][CAPACITY][HEAD_SIZE]; /* keys, then values */
    float found[PROMPT_TOKENS * HEADS * HEAD_SIZE];
} bench;

static uint8_t random_byte(bench *b) {
    b->random = b->random * 1664525 + 1013904223;
    return (uint8_t)(b->random >> 24);
}

static gpuhal_status convert(const bench *b, gpuhal_type from, const void *input, gpuhal_type to,
                             void *output, uint64_t count) {
    return gpuhal_dequantize(gpuhal_device_context(b->device),
                             GPUHAL_DESC(gpuhal_dequantize_desc, .type = from, .output_type = to,
                                         .count = count, .input = input, .output = output));
}

static gpuhal_status set_up(bench *b) {
    operands *o = &b->operands;
    for (int i = 0; i < MOST_TOKENS * COLUMNS; i++)
        o->input[i / COLUMNS][i % COLUMNS] = (float)(random_byte(b) % 13 - 6);
    for (int i = 0; i < 2 * CAPACITY; i++)
        for (int j = 0; j < HEAD_SIZE; j++)
            b->cache[i / CAPACITY][i % CAPACITY][j] = (float)(random_byte(b) - 128) / 128;
    for (int token = 0; token < PROMPT_TOKENS; token++)
        o->positions[token] = POSITION - token;
    const uint64_t count = (uint64_t)CAPACITY * HEAD_SIZE;
    GHAL_TRY(convert(b, GPUHAL_TYPE_F32, b->cache[0], GPUHAL_TYPE_F16, o->keys, count));
    GHAL_TRY(convert(b, GPUHAL_TYPE_F32, b->cache[1], GPUHAL_TYPE_F16, o->values, count));
    GHAL_TRY(gpuhal_queue_create(b->device, NULL, &b->queue));
    GHAL_TRY(gpuhal_buffer_create(b->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof *o),
                                  &b->operand_buffer));
    GHAL_TRY(gpuhal_buffer_create(
        b->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof b->found), &b->output_buffer));
    return gpuhal_queue_write(b->queue, b->operand_buffer, 0, o, sizeof *o);
}

/* New memory may hold the right answer from another context's check. */
static gpuhal_status clear_output(const bench *b) {
    return gpuhal_queue_fill(b->queue, b->output_buffer, 0, 0, sizeof b->found);
}

static gpuhal_status fetch_output(bench *b) {
    GHAL_TRY(gpuhal_queue_read(b->queue, b->found, b->output_buffer, 0, sizeof b->found));
    return gpuhal_queue_finish(b->queue);
}

static gpuhal_status make_weight(bench *b, const product *p) {
    const gpuhal_type_info *type = gpuhal_type_get_info(p->type);
    const uint64_t count = (uint64_t)ROWS * COLUMNS;
    for (uint64_t i = 0; i < count / type->block_weights; i++) {
        uint8_t *block = b->blocks + i * type->block_bytes;
        for (uint32_t j = 0; j < type->block_bytes; j++)
            block[j] = random_byte(b);
        for (uint32_t j = 0; j < p->scale_count; j++)
            memcpy(block + p->scales_at + j * sizeof p->scale, &p->scale, sizeof p->scale);
    }
    GHAL_TRY(convert(b, p->type, b->blocks, GPUHAL_TYPE_F32, b->weights, count));
    gpuhal_weight_release(b->weight);
    return gpuhal_weight_create(b->device,
                                GPUHAL_DESC(gpuhal_weight_desc, .type = p->type, .rank = 2,
                                            .shape = {COLUMNS, ROWS}, .data = b->blocks),
                                &b->weight);
}

static gpuhal_status check_product(bench *b, const product *p) {
    GHAL_TRY(make_weight(b, p));
    GHAL_TRY(clear_output(b));
    GHAL_TRY(gpuhal_op_matmul(
        b->queue,
        GPUHAL_DESC(
            gpuhal_matmul_desc, .flags = p->flags, .weight = b->weight,
            .input = gpuhal_view_2d(b->operand_buffer, 0, GPUHAL_TYPE_F32, COLUMNS, p->tokens),
            .output = gpuhal_view_2d(b->output_buffer, 0, GPUHAL_TYPE_F32, ROWS, p->tokens))));
    GHAL_TRY(fetch_output(b));
    for (uint32_t i = 0; i < p->tokens * ROWS; i++) {
        double sum = 0;
        double squares = 0;
        for (int column = 0; column < COLUMNS; column++) {
            double term =
                (double)b->weights[i % ROWS][column] * b->operands.input[i / ROWS][column];
            sum += term;
            squares += term * term;
        }
        if (!(fabs(b->found[i] - sum) <= p->tolerance * sqrt(squares)))
            return GHAL_FAIL(GPUHAL_ERROR_BACKEND, "row %u of a %s product is %.9g, not %.9g",
                             i % ROWS, gpuhal_type_get_info(p->type)->name, b->found[i], sum);
    }
    return GPUHAL_OK;
}

/* `head` counts through all the tokens. */
static gpuhal_status compare_head(const bench *b, size_t head) {
    const float *query = (const float *)b->operands.input + head * HEAD_SIZE;
    double sums[HEAD_SIZE] = {0};
    double total = 0;
    for (int position = 0; position <= b->operands.positions[head / HEADS]; position++) {
        double score = 0;
        for (int i = 0; i < HEAD_SIZE; i++)
            score += (double)query[i] * b->cache[0][position][i];
        double share = exp(score / sqrt(HEAD_SIZE));
        total += share;
        for (int i = 0; i < HEAD_SIZE; i++)
            sums[i] += share * b->cache[1][position][i];
    }
    for (int i = 0; i < HEAD_SIZE; i++) {
        double found = b->found[head * HEAD_SIZE + i];
        if (!(fabs(found - sums[i] / total) <= 0.01))
            return GHAL_FAIL(GPUHAL_ERROR_BACKEND, "element %d of attention is %.9g, not %.9g", i,
                             found, sums[i] / total);
    }
    return GPUHAL_OK;
}

static gpuhal_status check_attention(bench *b, size_t tokens) {
    gpuhal_buffer *all = b->operand_buffer;
    const gpuhal_kv_cache cache = {
        gpuhal_view_3d(all, offsetof(operands, keys), GPUHAL_TYPE_F16, HEAD_SIZE, 1, CAPACITY),
        gpuhal_view_3d(all, offsetof(operands, values), GPUHAL_TYPE_F16, HEAD_SIZE, 1, CAPACITY),
        gpuhal_view_1d(all, offsetof(operands, positions), GPUHAL_TYPE_I32, tokens)};
    GHAL_TRY(clear_output(b));
    GHAL_TRY(gpuhal_op_attention(
        b->queue,
        GPUHAL_DESC(gpuhal_attention_desc, .cache = cache,
                    .queries = gpuhal_view_3d(all, 0, GPUHAL_TYPE_F32, HEAD_SIZE, HEADS, tokens),
                    .output = gpuhal_view_3d(b->output_buffer, 0, GPUHAL_TYPE_F32, HEAD_SIZE, HEADS,
                                             tokens))));
    GHAL_TRY(fetch_output(b));
    for (size_t head = 0; head < HEADS * tokens; head++)
        GHAL_TRY(compare_head(b, head));
    return GPUHAL_OK;
}

static gpuhal_status check_all(bench *b) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_TRY(set_up(b));
    for (size_t i = 0; i < GHAL_COUNT(products); i++)
        GHAL_TRY(check_product(b, &products[i]));
    if (gpuhal_device_get_info(b->device)->matrix_shape[0])
        GHAL_TRY(check_attention(b, PROMPT_TOKENS));
    return check_attention(b, 1);
}

gpuhal_status ghal_check_known_answers(gpuhal_device *device) {
    if (!gpuhal_op_is_supported(device, GPUHAL_OP_MATMUL, GPUHAL_TYPE_Q8_0))
        return GPUHAL_OK;
    gpuhal_context *context = gpuhal_device_context(device);
    bench *b = gpuhal_host_allocate(context, sizeof *b);
    if (!b)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    b->device = device;
    ghal_failure outcome;
    ghal_failure_keep(&outcome, check_all(b));
    gpuhal_queue_release(b->queue);
    gpuhal_weight_release(b->weight);
    gpuhal_buffer_release(b->operand_buffer);
    gpuhal_buffer_release(b->output_buffer);
    gpuhal_host_free(context, b);
    return outcome.status == GPUHAL_OK ? GPUHAL_OK : ghal_failure_raise(&outcome);
}
