#include "backends/cuda/ops/rules.h"

#include "ops/norm.h"

extern const ghal_blob ghal_cuda_norm_code;

static const ghal_kernel kernel = {"rms_norm", NULL, &ghal_cuda_norm_code, NORM_THREADS};

static bool takes(const ghal_op *op, const ghal_norm *norm) {
    const uint32_t *shape = norm->input.shape;
    (void)op;
    return norm->kind == GPUHAL_NORM_RMS && !norm->bias.buffer && shape[0] % 4 == 0 &&
           shape[0] >= NORM_THREADS * 2 && shape[0] <= NORM_THREADS * 4 * NORM_QUADS &&
           shape[1] <= UINT32_MAX / NORM_THREADS && shape[2] == 1 && shape[3] == 1 &&
           ghal_tensor_aligned(&norm->input, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&norm->weight, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&norm->output, GHAL_WIDE_LOAD);
}

static gpuhal_status run(const ghal_op *op, const ghal_norm *norm) {
    norm_launch launch = {
        op, .buffers = {.bias.access = GPUHAL_ACCESS_READ, .summaries.access = GPUHAL_ACCESS_READ},
        .args = {.options = norm->weight.buffer ? WITH_WEIGHT : 0,
                 .columns = norm->input.shape[0],
                 .epsilon = norm->epsilon}};
    GHAL_BIND_ROWS(&launch, input, &norm->input, READ);
    GHAL_BIND(&launch, weight, &norm->weight, READ);
    GHAL_BIND_ROWS(&launch, output, &norm->output, WRITE);
    return GHAL_LAUNCH_GRID(&launch, &kernel, norm->input.shape[1], 1, 1);
}

GHAL_DEFINE_RULE(cuda_norm, norm, takes, run)
