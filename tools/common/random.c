#include "common/random.h"

#include "common/failure.h"
#include "common/reference.h"

gpuhal_status cli_random_block(const gpuhal_type_info *type, double low, double high,
                               uint8_t (*draw)(void *user), void *user, uint8_t *block,
                               float *values) {
    double mean_square;
    do {
        for (uint32_t i = 0; i < type->block_bytes; i++)
            block[i] = draw(user);
        CLI_TRY(gpuhal_dequantize(NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = type->type,
                                                    .count = type->block_weights, .input = block,
                                                    .output = values, .scale = 1)));
        mean_square = cli_reference_dot(values, values, type->block_weights) / type->block_weights;
    } while (!(mean_square > low * low && mean_square < high * high));
    return GPUHAL_OK;
}
