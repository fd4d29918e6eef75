/* One instruction set's decoding loops. Counts are in weights. */
#ifndef GHAL_DECODE_TABLE_H
#define GHAL_DECODE_TABLE_H

#include <gpuhal/types.h>

typedef void (*ghal_expand_loop)(const uint8_t *restrict blocks, size_t count,
                                 float *restrict output);
typedef void (*ghal_narrow_loop)(const float *restrict values, size_t count,
                                 uint16_t *restrict output);

typedef struct ghal_decode_table {
    const ghal_expand_loop *to_f32; /* indexed by type */
    ghal_narrow_loop to_f16;
    ghal_narrow_loop to_bf16;
    void (*copy_past_cache)(void *restrict to, const void *restrict from, size_t size);
} ghal_decode_table;

extern const ghal_decode_table ghal_decode_baseline;
extern const ghal_decode_table ghal_decode_avx2;

/* A hand-written loop that replaces the shared decoder's, or NULL. */
ghal_expand_loop ghal_tuned_expand_avx2(gpuhal_type type);
ghal_expand_loop ghal_tuned_expand_avx512(gpuhal_type type);

#endif
