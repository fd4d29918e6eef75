#include "choice.h"

#include <math.h>
#include <stddef.h>

gpuhal_status choice_create_averager(gpuhal_device *device, gpuhal_weight **averager) {
    float row[LOGIT_BLOCK];
    for (int i = 0; i < LOGIT_BLOCK; i++)
        row[i] = 1.0f / LOGIT_BLOCK; /* a plain sum of finite logits could overflow */
    return gpuhal_weight_create(device,
                                GPUHAL_DESC(gpuhal_weight_desc, .type = GPUHAL_TYPE_F32, .rank = 2,
                                            .shape = {LOGIT_BLOCK, 1}, .data = row),
                                averager);
}

gpuhal_status choice_make(const transformer *t, gpuhal_queue *queue, const gpuhal_weight *averager,
                          gpuhal_buffer *target) {
    uint64_t count = logit_blocks(t->config);
    gpuhal_view blocks = gpuhal_view_2d(t->logits, 0, GPUHAL_TYPE_F32, LOGIT_BLOCK, count);
    gpuhal_view means = gpuhal_view_2d(target, offsetof(choice, means), GPUHAL_TYPE_F32, 1, count);
    CLI_TRY(
        gpuhal_op_matmul(queue, GPUHAL_DESC(gpuhal_matmul_desc, .flags = GPUHAL_MATMUL_PRECISE,
                                            .weight = averager, .input = blocks, .output = means)));
    gpuhal_view logits = gpuhal_view_1d(t->logits, 0, GPUHAL_TYPE_F32, t->config->vocabulary);
    gpuhal_view id = gpuhal_view_1d(target, offsetof(choice, id), GPUHAL_TYPE_I32, 1);
    return gpuhal_op_argmax(queue, GPUHAL_DESC(gpuhal_argmax_desc, .input = logits, .ids = id));
}

gpuhal_status choice_check(const choice *made, const config *c, size_t tokens_read) {
    for (size_t i = 0; i < logit_blocks(c); i++)
        if (!isfinite(made->means[i]))
            return gpuhal_fail(GPUHAL_ERROR_BAD_FILE,
                               "the logits after %zu tokens are not finite: the file holds a NaN "
                               "or an infinity, or the model overflows",
                               tokens_read);
    return GPUHAL_OK;
}
