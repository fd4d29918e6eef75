#include "codec/decode.h"

#include "codec/decode_table.h"
#include "platform/numbers.h"

#include <string.h>
#ifdef GHAL_HAVE_X86_KERNELS
#include <xmmintrin.h>
#endif

/* Scaling and narrowing are second passes over a piece that stays in the L1 cache, which saves
 * compiling each decoder once more for every output. A piece is whole blocks of any type. */
enum { PIECE_WEIGHTS = 1024 };

static const ghal_decode_table *choose_loops(ghal_isa isa, gpuhal_type type,
                                             ghal_expand_loop *expand) {
#ifdef GHAL_HAVE_X86_KERNELS
    if (isa >= GHAL_ISA_AVX2) {
        ghal_expand_loop tuned = isa == GHAL_ISA_AVX512 ? ghal_tuned_expand_avx512(type) : NULL;
        tuned = tuned ? tuned : ghal_tuned_expand_avx2(type);
        *expand = tuned ? tuned : ghal_decode_avx2.to_f32[type];
        return &ghal_decode_avx2;
    }
#endif
    (void)isa;
    *expand = ghal_decode_baseline.to_f32[type];
    return &ghal_decode_baseline;
}

static void decode_in_pieces(ghal_isa isa, gpuhal_type type, const uint8_t *blocks, uint64_t count,
                             float scale, gpuhal_type output_type, uint8_t *output,
                             bool past_cache) {
    ghal_expand_loop expand = NULL;
    const ghal_decode_table *table = choose_loops(isa, type, &expand);
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    if (type == output_type && scale == 1 && count > 0) {
        memcpy(output, blocks, count * info->block_bytes);
        return;
    }
    const size_t piece_bytes = (size_t)PIECE_WEIGHTS / info->block_weights * info->block_bytes;
    const bool narrows = output_type != GPUHAL_TYPE_F32;
    const size_t value_size = narrows ? sizeof(uint16_t) : sizeof(float);
    const ghal_narrow_loop narrow = output_type == GPUHAL_TYPE_F16 ? table->to_f16 : table->to_bf16;
    _Alignas(64) float piece[PIECE_WEIGHTS];
    _Alignas(64) uint16_t halves[PIECE_WEIGHTS];
    for (uint64_t done = 0; done < count; done += PIECE_WEIGHTS) {
        size_t size = ghal_min(count - done, PIECE_WEIGHTS);
        void *target = output + done * value_size;
        float *values = narrows || past_cache ? piece : target;
        expand(blocks + done / PIECE_WEIGHTS * piece_bytes, size, values);
        if (scale != 1)
            for (size_t i = 0; i < size; i++)
                values[i] *= scale;
        if (narrows)
            narrow(values, size, past_cache ? halves : target);
        if (past_cache)
            table->copy_past_cache(target, narrows ? (void *)halves : piece, size * value_size);
    }
}

void ghal_decode_with(ghal_isa isa, gpuhal_type type, const void *blocks, uint64_t count,
                      float scale, gpuhal_type output_type, void *output) {
    if (output_type != GPUHAL_TYPE_F32 || scale != 1) {
        decode_in_pieces(isa, type, blocks, count, scale, output_type, output, false);
        return;
    }
    ghal_expand_loop expand = NULL;
    choose_loops(isa, type, &expand);
    expand(blocks, count, output);
}

void ghal_decode_past_cache(gpuhal_type type, const void *blocks, uint64_t count, float scale,
                            gpuhal_type output_type, void *output) {
    decode_in_pieces(ghal_isa_best(), type, blocks, count, scale, output_type, output, true);
#ifdef GHAL_HAVE_X86_KERNELS
    _mm_sfence(); /* such stores are not ordered with the ones that start a copy */
#endif
}

void ghal_decode(gpuhal_type type, const void *blocks, uint64_t count, float scale,
                 gpuhal_type output_type, void *output) {
    ghal_decode_with(ghal_isa_best(), type, blocks, count, scale, output_type, output);
}
