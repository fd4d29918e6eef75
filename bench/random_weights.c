#include "random_weights.h"

#include "common/random.h"
#include "data.h"

#include <string.h>

enum { SPARE_BLOCKS = 4093, MAX_BLOCK_WEIGHTS = 256, ALIGNMENT = 256 };

static uint8_t draw_byte(void *s) {
    return (uint8_t)(session_random(s) >> 24);
}

/* Each row is a window on one run of random blocks, so a large matrix costs little more than a
 * copy. Its halves are equal, so that the input's opposite outliers cancel, and a kernel that
 * rounds the weights is not charged for a thousand times that rounding. */
gpuhal_status random_matrix(session *s, const gpuhal_weight_desc *desc, uint8_t **bytes,
                            uint64_t *size) {
    CLI_TRY(gpuhal_type_tensor_size(desc->type, desc->shape[0], desc->shape[1], size));
    uint8_t *matrix = *bytes = session_allocate(s, *size + ALIGNMENT, 1);
    const gpuhal_type_info *type = gpuhal_type_get_info(desc->type);
    uint64_t row_blocks = desc->shape[0] / type->block_weights;
    uint64_t row_size = row_blocks * type->block_bytes;
    uint8_t *run = session_allocate(s, row_blocks + SPARE_BLOCKS, type->block_bytes);
    if (!matrix || !run)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    float values[MAX_BLOCK_WEIGHTS];
    for (uint64_t i = 0; i < row_blocks + SPARE_BLOCKS; i++)
        CLI_TRY(cli_random_block(type, 0.5, 8, draw_byte, s, run + i * type->block_bytes, values));
    const uint64_t half = row_blocks / 2 * type->block_bytes;
    for (uint64_t i = 0; i < desc->shape[1]; i++, matrix += row_size) {
        memcpy(matrix, run + session_random(s) % SPARE_BLOCKS * type->block_bytes, row_size);
        memcpy(matrix + half, matrix, half);
    }
    return GPUHAL_OK;
}

gpuhal_status random_weights(session *s, const gpuhal_weight_desc *desc, uint64_t copies,
                             gpuhal_weight **weights) {
    uint64_t size;
    uint8_t *matrix;
    CLI_TRY(random_matrix(s, desc, &matrix, &size));
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

    gpuhal_weight_desc copy = *desc;
    copy.scale = 1;
    if (desc->layout == GPUHAL_LAYOUT_FILE)
        CLI_TRY(session_upload(s, matrix, size, copies, &copy.buffer));
    else
        copy.data = matrix;
    for (uint64_t i = 0; i < copies; i++) {
        copy.offset = copy.buffer ? i * size : 0;
        CLI_TRY(session_weight(s, &copy, &weights[i]));
    }
    return GPUHAL_OK;
}
