/* Byte order, of plain numbers and of blocks. */
#ifndef GHAL_GGUF_SWAP_H
#define GHAL_GGUF_SWAP_H

#include <gpuhal/types.h>

#define GHAL_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Reverses `count` numbers of `width` bytes (1, 2, 4 or 8) that lie `stride` bytes apart. */
void ghal_swap_numbers(void *first, uint64_t count, uint32_t width, uint32_t stride);

/* Whether ghal_gguf_swap_blocks knows the type. gpuhal_gguf_check_tensor words the refusal. */
bool ghal_gguf_can_swap(gpuhal_type type);
/* Turns `size` bytes of whole big-endian blocks little-endian, in place, at any alignment. */
void ghal_gguf_swap_blocks(gpuhal_type type, void *blocks, uint64_t size);

#endif
