/* Decoding on the calling thread, with no checks. Thread-safe, and allocates nothing. */
#ifndef GHAL_DECODE_H
#define GHAL_DECODE_H

#include <gpuhal/types.h>

#include "platform/isa.h"

/* Decodes `count` weights, whole blocks of a type with a decoder, and multiplies them by `scale`
 * (1 for none). `output_type` is F32, F16 or BF16, and `output` is aligned as one value is. */
void ghal_decode(gpuhal_type type, const void *blocks, uint64_t count, float scale,
                 gpuhal_type output_type, void *output);

/* The same for output that no core will read, such as a staging buffer's. Its stores bypass the
 * caches, which spares reading each line before it is written. */
void ghal_decode_past_cache(gpuhal_type type, const void *blocks, uint64_t count, float scale,
                            gpuhal_type output_type, void *output);

/* ghal_decode with an instruction set of the caller's choosing, which must be available. */
void ghal_decode_with(ghal_isa isa, gpuhal_type type, const void *blocks, uint64_t count,
                      float scale, gpuhal_type output_type, void *output);

#endif
