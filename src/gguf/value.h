/* The types of metadata values. */
#ifndef GHAL_GGUF_VALUE_H
#define GHAL_GGUF_VALUE_H

#include <gpuhal/gguf.h>

/* The bytes of one of gpuhal_gguf_array's items. The type must be a known one. */
uint32_t ghal_gguf_item_size(gpuhal_gguf_type type);

/* Widens the item at `item` into a value. */
gpuhal_gguf_value ghal_gguf_item_value(gpuhal_gguf_type type, const void *item);

#endif
