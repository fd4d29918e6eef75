#include "backends/vulkan/ops/rules.h"

#include "ops/matmul.h"

extern const ghal_blob ghal_spirv_tuned_matvec_floats;

GHAL_DECLARE_SIGNATURE(matvec_floats, 0)

/* With more rows, the portable kernel's workgroups hide each other's waits. */
enum { MOST_ROWS = 512, CHUNK_COLUMNS = 8 };

static const ghal_kernel sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matvec_floats);

static const ghal_kernel *kernel_for(const ghal_op *op, const ghal_matmul *matmul) {
    return ghal_vulkan_cover(op->info, sizes, matmul->columns / CHUNK_COLUMNS);
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    const gpuhal_weight_info *weight = matmul->products[0].weight;
    return matmul->tokens == 1 && !matmul->precise && matmul->product_count == 1 && !matmul->gate &&
           !matmul->ids.buffer && !matmul->residual.buffer &&
           ghal_is_float(gpuhal_type_get_info(weight->type)) && weight->scale == 1 &&
           weight->shape[1] <= MOST_ROWS && matmul->columns % CHUNK_COLUMNS == 0 &&
           matmul->columns <= LONGEST_RUN && ghal_vulkan_can_bind(op, weight) &&
           ghal_input_loads_wide(matmul) && kernel_for(op, matmul);
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    const ghal_product *product = &matmul->products[0];
    const gpuhal_weight_info *weight = product->weight;
    matvec_floats_launch launch = {
        op, .variant = weight->type | (matmul->norm_weight.buffer ? MATVEC_NORMED : 0),
        .args = {.options = product->bias.buffer ? WITH_BIAS : 0,
                 .columns = matmul->columns,
                 .epsilon = matmul->norm_epsilon}};
    launch.args.source_at = ghal_vulkan_bind_weight(op, &launch.buffers.source, weight) /
                            gpuhal_type_get_info(weight->type)->block_bytes;
    GHAL_BIND(&launch, input, &matmul->input, READ);
    GHAL_BIND(&launch, norm_weight, &matmul->norm_weight, READ);
    GHAL_BIND(&launch, bias, &product->bias, READ);
    GHAL_BIND(&launch, output, &product->output, WRITE);
    return GHAL_LAUNCH_GRID(&launch, kernel_for(op, matmul), (uint32_t)weight->shape[1], 1, 1);
}

GHAL_DEFINE_RULE(vulkan_matvec_floats, matmul, takes, run)
