#include "product.h"

#include "check.h"
#include "data.h"

enum { SAMPLE_ROWS = 256, SAMPLE_TOKENS = 8, SMALL_MATRIX = 1 << 20 };

gpuhal_status product_prepare(session *s, const gpuhal_weight *weight, const float *input,
                              uint64_t tokens, bool precise, product *p) {
    const uint64_t *shape = gpuhal_weight_get_info(weight)->shape;
    gpuhal_buffer *uploaded;
    gpuhal_buffer *output;
    p->input = input;
    if (!p->input)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    CLI_TRY(session_upload(s, p->input, shape[0] * tokens * sizeof(float), 1, &uploaded));
    CLI_TRY(session_output(s, shape[1] * tokens, &output));
    p->desc = (gpuhal_matmul_desc){
        .struct_size = sizeof p->desc,
        .flags = precise ? GPUHAL_MATMUL_PRECISE : 0,
        .weight = weight,
        .input = gpuhal_view_2d(uploaded, 0, GPUHAL_TYPE_F32, shape[0], tokens),
        .output = gpuhal_view_2d(output, 0, GPUHAL_TYPE_F32, shape[1], tokens),
    };
    return GPUHAL_OK;
}

static void compare_row(const product *p, const float *weights, const float *output,
                        cli_error_sum *sum) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(p->desc.weight);
    uint64_t tokens = p->desc.input.shape[1];
    uint64_t samples = tokens < SAMPLE_TOKENS ? tokens : SAMPLE_TOKENS;
    for (uint64_t i = 0; i < samples; i++) {
        uint64_t token = check_spread(i, samples, tokens);
        double expected =
            cli_reference_dot(weights, p->input + token * info->shape[0], info->shape[0]);
        cli_error_add(sum, output[token * info->shape[1]], expected * info->scale);
    }
}

gpuhal_status product_check(session *s, const product *p, double *error) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(p->desc.weight);
    /* Each read makes a queue and waits for it, so a small matrix is read in one. */
    uint64_t rows_a_read = info->row_size * info->shape[1] <= SMALL_MATRIX ? info->shape[1] : 1;
    uint8_t *blocks = session_allocate(s, rows_a_read, info->row_size);
    float *weights = session_allocate(s, info->shape[0], sizeof *weights);
    if (!blocks || !weights)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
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
