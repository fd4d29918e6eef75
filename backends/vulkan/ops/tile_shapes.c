#include "backends/vulkan/ops/tile_shapes.h"

#include "platform/identity.h"

extern const ghal_blob ghal_spirv_tuned_matmul_dots, ghal_spirv_tuned_matmul_unpacked,
    ghal_spirv_tuned_matmul_floats, ghal_spirv_tuned_matmul_decoded;

static const ghal_kernel dots[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matmul_dots);
static const ghal_kernel unpacked[VULKAN_SIZES] = VULKAN_MATRIX_SIZES(matmul_unpacked);
static const ghal_kernel floats[VULKAN_SIZES] = VULKAN_MATRIX_SIZES(matmul_floats);
static const ghal_kernel decoded[VULKAN_SIZES] = VULKAN_MATRIX_SIZES(matmul_decoded);

/* From the most tokens to the fewest. Of those with as many, the first that fits is taken. */
/* clang-format off */
static const ghal_tile_shape matrix_shapes[] = {
    {128, 128, 64, 128, 2},
    {128, 128, 64, 256, 2},
    {128, 64, 64, 128, 4},
    {128, 64, 64, 256, 4},
    {128, 32, 64, 128, 4},
    {64, 16, 128, 128, 8},
    {0},
};
static const ghal_tile_shape dot_shapes[] = {
    {128, 64, 128, 128, 4},
    {128, 64, 64, 128, 2},
    {128, 64, 64, 256, 2},
    {128, 32, 64, 256, 4},
    {64, 16, 64, 128, 8},
    {0},
};
/* clang-format on */

/* The most that a thread has the registers for. A dot product's operands take twice a matrix's. */
static uint32_t most_sums(const gpuhal_device_info *info) {
    if (info->vendor_id != GHAL_VENDOR_NVIDIA && info->vendor_id != GHAL_VENDOR_AMD)
        return 32;
    return (info->vendor_id == GHAL_VENDOR_NVIDIA ? 64 : 32) << ghal_vulkan_has_matrices(info);
}

/* The subgroups that share out the tokens, such that each one's part is nearest to a square. Zero
 * if there are more subgroups than matrices. */
static uint32_t subgroups_across(const gpuhal_device_info *info, const ghal_tile_shape *shape) {
    uint32_t rows = shape->rows, tokens = shape->tokens;
    for (uint32_t left = shape->threads / info->subgroup_size; left > 1; left /= 2) {
        if (tokens >= rows && tokens > info->matrix_shape[0])
            tokens /= 2;
        else
            rows /= 2;
    }
    return rows >= info->matrix_shape[1] ? shape->tokens / tokens : 0;
}

static uint64_t shared_size(const gpuhal_device_info *info, const ghal_tile_shape *shape) {
    const uint32_t columns = shape->step;
    uint32_t quads = shape->rows * LINE_QUADS(columns, CODES_QUADS) +
                     shape->tokens * LINE_QUADS(columns, ROUNDED_QUADS);
    if (ghal_vulkan_has_matrices(info)) {
        const uint32_t round = subgroups_across(info, shape) * info->matrix_shape[0];
        quads =
            (uint32_t)ghal_max((shape->rows + shape->tokens) * LINE_QUADS(columns, HALVES_QUADS),
                               round * (shape->rows / 4 + 1));
    }
    return quads * GHAL_WIDE_LOAD + TILES_OTHER_SHARED_SIZE(shape->tokens);
}

static bool fits(const gpuhal_device_info *info, const ghal_tile_shape *shape) {
    const ghal_kernel *kernel = ghal_vulkan_fit(info, dots, shape->threads);
    return kernel && kernel->threads == shape->threads &&
           shape->rows * shape->tokens <= most_sums(info) * shape->threads &&
           (!ghal_vulkan_has_matrices(info) || subgroups_across(info, shape)) &&
           shared_size(info, shape) <= info->max_shared_size;
}

const ghal_tile_shape *ghal_vulkan_tile_shape(const gpuhal_device_info *info, uint64_t tokens) {
    const bool has_matrices = ghal_vulkan_has_matrices(info);
    if (!has_matrices && !(info->features & GPUHAL_FEATURE_FAST_INTEGER_DOT))
        return NULL;
    const ghal_tile_shape *best = NULL;
    for (const ghal_tile_shape *shape = has_matrices ? matrix_shapes : dot_shapes; shape->rows;
         shape++)
        if ((!best || (shape->tokens >= tokens && shape->tokens < best->tokens)) &&
            fits(info, shape))
            best = shape;
    return best;
}

const ghal_kernel *ghal_vulkan_tiles_kernel(const gpuhal_device_info *info,
                                            const ghal_tile_shape *shape, gpuhal_type type) {
    const bool has_unpacker = ghal_has_unpacker(type);
    if (!ghal_vulkan_has_matrices(info))
        return has_unpacker ? ghal_vulkan_fit(info, dots, shape->threads) : NULL;
    const ghal_kernel *others = ghal_is_float(gpuhal_type_get_info(type)) ? floats : decoded;
    return ghal_vulkan_fit(info, has_unpacker ? unpacked : others, shape->threads);
}

uint32_t ghal_vulkan_tiles_variant(const gpuhal_device_info *info, const ghal_tile_shape *shape,
                                   gpuhal_type type) {
    const uint32_t across = ghal_vulkan_has_matrices(info) ? subgroups_across(info, shape) : 1;
    return type | ghal_vulkan_device_fields(info, shape->threads) |
           VULKAN_FIELD(ROWS, shape->rows) | VULKAN_FIELD(TOKENS, shape->tokens) |
           VULKAN_FIELD(STEP, shape->step) | VULKAN_FIELD(ACROSS, across);
}
