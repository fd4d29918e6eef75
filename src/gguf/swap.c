#include "gguf/swap.h"

#include "platform/numbers.h"

#include <string.h>

/* A block's multi-byte numbers: `count` of them in a row, from `offset`. */
typedef struct wide_fields {
    gpuhal_type type;
    uint8_t offset;
    uint8_t width;
    uint8_t count;
} wide_fields;

/* The types that ggml's writer or its endianness converter swaps. No tool fixes a big-endian form
 * for the rest, so to swap one would be a guess. */
static const wide_fields swappable[] = {
    {GPUHAL_TYPE_F32, 0, 4, 1},    {GPUHAL_TYPE_F16, 0, 2, 1},    {GPUHAL_TYPE_BF16, 0, 2, 1},
    {GPUHAL_TYPE_F64, 0, 8, 1},    {GPUHAL_TYPE_I8, 0, 1, 0},     {GPUHAL_TYPE_I16, 0, 2, 1},
    {GPUHAL_TYPE_I32, 0, 4, 1},    {GPUHAL_TYPE_I64, 0, 8, 1},    {GPUHAL_TYPE_Q1_0, 0, 2, 1},
    {GPUHAL_TYPE_Q4_0, 0, 2, 1},   {GPUHAL_TYPE_Q8_0, 0, 2, 1},   {GPUHAL_TYPE_Q4_K, 0, 2, 2},
    {GPUHAL_TYPE_Q6_K, 208, 2, 1}, {GPUHAL_TYPE_TQ2_0, 64, 2, 1}, {GPUHAL_TYPE_MXFP4, 0, 1, 0},
    {GPUHAL_TYPE_NVFP4, 0, 1, 0},
};

#define SWAP_EACH(bits)                                     \
    for (uint64_t i = 0; i < count; i++) {                  \
        uint##bits##_t number;                              \
        memcpy(&number, bytes + i * stride, sizeof number); \
        number = __builtin_bswap##bits(number);             \
        memcpy(bytes + i * stride, &number, sizeof number); \
    }

void ghal_swap_numbers(void *first, uint64_t count, uint32_t width, uint32_t stride) {
    uint8_t *bytes = first;
    if (width == 2) {
        SWAP_EACH(16)
    } else if (width == 4) {
        SWAP_EACH(32)
    } else if (width == 8) {
        SWAP_EACH(64)
    }
}

static const wide_fields *find_fields(gpuhal_type type) {
    for (size_t i = 0; i < GHAL_COUNT(swappable); i++)
        if (swappable[i].type == type)
            return &swappable[i];
    return NULL;
}

bool ghal_gguf_can_swap(gpuhal_type type) {
    return find_fields(type) != NULL;
}

void ghal_gguf_swap_blocks(gpuhal_type type, void *blocks, uint64_t size) {
    const wide_fields *fields = find_fields(type);
    if (!fields || !size)
        return;
    uint32_t block_bytes = gpuhal_type_get_info(type)->block_bytes;
    for (uint32_t i = 0; i < fields->count; i++)
        ghal_swap_numbers((uint8_t *)blocks + fields->offset + i * fields->width,
                          size / block_bytes, fields->width, block_bytes);
}
