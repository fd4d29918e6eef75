#include "product.h"

#include "check.h"
#include "data.h"

/* A trained matrix may have few rows, or nearly parallel ones. One token's error would then be a
 * matter of luck, so the check multiplies more. */
enum { SAMPLE_ROWS = 128, SAMPLE_TOKENS = 16, SMALL_MATRIX = 1 << 20 };

enum { COLUMNS_PER_OUTLIER = 256, OUTLIER = 1000 };

static void add_outliers(session *s, const gpuhal_weight_info *info, float *token) {
    const uint64_t block = gpuhal_type_get_info(info->type)->block_weights;
    const uint64_t half = info->shape[0] / block / 2 * block;
    for (uint64_t covered = 0; covered < half; covered += COLUMNS_PER_OUTLIER) {
        float *at = token + session_random(s) % half;
        at[0] = OUTLIER;
        at[half] = -OUTLIER;
    }
}

gpuhal_status product_prepare(session *s, const gpuhal_weight *weight, uint64_t tokens,
                              bool precise, product *p) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(weight);
    const uint64_t *shape = info->shape;
    p->tokens = (SAMPLE_TOKENS + tokens - 1) / tokens * tokens;
    float *input = session_random_floats(s, shape[0] * p->tokens);
    if (!input)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    for (uint64_t token = 0; !precise && token < p->tokens; token++)
        add_outliers(s, info, input + token * shape[0]);
    p->input = input;
    gpuhal_buffer *uploaded;
    gpuhal_buffer *output;
    CLI_TRY(session_upload(s, input, shape[0] * p->tokens * sizeof(float), 1, &uploaded));
    CLI_TRY(session_output(s, shape[1] * p->tokens, &output));
    p->desc = (gpuhal_matmul_desc){
        .struct_size = sizeof p->desc,
        .flags = precise ? GPUHAL_MATMUL_PRECISE : 0,
        .weight = weight,
        .input = gpuhal_view_2d(uploaded, 0, GPUHAL_TYPE_F32, shape[0], tokens),
        .output = gpuhal_view_2d(output, 0, GPUHAL_TYPE_F32, shape[1], tokens),
    };
    return GPUHAL_OK;
}

/* In batches of the timed one's size, so that they take its kernels. */
static gpuhal_status multiply_other_tokens(session *s, const product *p) {
    gpuhal_matmul_desc desc = p->desc;
    const uint64_t batch = desc.input.shape[1];
    for (uint64_t done = batch; done < p->tokens; done += batch) {
        desc.input.offset += batch * desc.input.shape[0] * sizeof(float);
        desc.output.offset += batch * desc.output.shape[0] * sizeof(float);
        CLI_TRY(gpuhal_op_matmul(s->queue, &desc));
    }
    return GPUHAL_OK;
}

static void compare_row(const product *p, const float *weights, const float *output,
                        cli_error_sum *sum) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(p->desc.weight);
    const uint64_t columns = info->shape[0];
    for (uint64_t i = 0; i < SAMPLE_TOKENS; i++) {
        uint64_t token = check_spread(i, SAMPLE_TOKENS, p->tokens);
        double error =
            output[token * info->shape[1]] -
            cli_reference_dot(weights, p->input + token * columns, columns) * info->scale;
        sum->errors += error * error;
    }
    /* The other inputs have a variance of 1. */
    sum->squares +=
        SAMPLE_TOKENS * cli_reference_dot(weights, weights, columns) * info->scale * info->scale;
}

gpuhal_status product_check(session *s, const product *p, double *error) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(p->desc.weight);
    /* Each read makes a queue and waits for it, so a small matrix is read in one. */
    uint64_t rows_a_read = info->row_size * info->shape[1] <= SMALL_MATRIX ? info->shape[1] : 1;
    uint8_t *blocks = session_allocate(s, rows_a_read, info->row_size);
    float *weights = session_allocate(s, info->shape[0], sizeof *weights);
    if (!blocks || !weights)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    CLI_TRY(multiply_other_tokens(s, p));
    const float *output = session_download(s, p->desc.output.buffer);
    if (!output)
        return GPUHAL_ERROR_BACKEND;
    cli_error_sum sum = {0};
    uint64_t samples = info->shape[1] < SAMPLE_ROWS ? info->shape[1] : SAMPLE_ROWS;
    for (uint64_t i = 0; i < samples; i++) {
        uint64_t row = check_spread(i, samples, info->shape[1]);
        if (row % rows_a_read == 0)
            CLI_TRY(gpuhal_weight_read(p->desc.weight, blocks, row * info->row_size,
                                       rows_a_read * info->row_size));
        CLI_TRY(bench_convert(info->type, blocks + row % rows_a_read * info->row_size,
                              GPUHAL_TYPE_F32, weights, info->shape[0]));
        compare_row(p, weights, output + row, &sum);
    }
    return check_error(
        &sum, p->desc.flags & GPUHAL_MATMUL_PRECISE ? CLI_PRECISE_BOUND : CLI_MATMUL_BOUND, error);
}
