/* Converts between weight types and floats in host memory, with no device. Everything here is
 * thread-safe.
 *
 * With a context, the work is spread over its threads; with NULL, the calling thread does it all.
 * The result is the same either way and on every CPU, the payloads of NaNs aside. The input and the
 * output must not overlap. */
#ifndef GPUHAL_CODEC_H
#define GPUHAL_CODEC_H

#include <gpuhal/types.h>

GPUHAL_BEGIN_DECLS

typedef struct gpuhal_dequantize_desc {
    size_t struct_size;
    gpuhal_type type;        /* any with a decoder */
    gpuhal_type output_type; /* F32 (the default), F16 or BF16 */
    /* Multiplies each value. Default: 1, but I2_S must be given the f32 after its last block. */
    float scale;
    uint64_t count;    /* in weights; whole blocks */
    const void *input; /* at any alignment */
    void *output;      /* `count` values, aligned as one is */
} gpuhal_dequantize_desc;

/* F32 results have the same bits as ggml's. F16 and BF16 are those, rounded to nearest even. */
GPUHAL_API gpuhal_status gpuhal_dequantize(gpuhal_context *context,
                                           const gpuhal_dequantize_desc *desc);

typedef struct gpuhal_quantize_desc {
    size_t struct_size;
    gpuhal_type type; /* Q8_0, Q4_0 or I2_S */
    uint64_t count;   /* in weights; whole blocks */
    const float *input;
    void *output;
    uint64_t output_size; /* at least gpuhal_type_tensor_size of `count` weights */
} gpuhal_quantize_desc;

/* Q8_0 and Q4_0 get the same bytes as from ggml's reference quantisers.
 *
 * I2_S takes a whole tensor and writes its tail too. A weight of at most half the mean magnitude
 * becomes zero, and the scale is the mean magnitude of the rest, so ternary input is kept exactly.
 *
 * A NaN, an infinity, or a value too large for its block's f16 scale is an invalid argument. The
 * message gives the index of the first, and the output is left unfinished. */
GPUHAL_API gpuhal_status gpuhal_quantize(gpuhal_context *context, const gpuhal_quantize_desc *desc);

GPUHAL_END_DECLS
#endif
