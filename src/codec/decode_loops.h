/* The body of a ghal_decode_table, compiled once for each instruction set. The including file
 * defines UNROLL_RUNS, a pragma for the loop over a block's runs of 8 weights. */
#include "codec/decode_table.h"
#include "kernels/dialects/host_half.h"

#include "kernels/dialects/host_lanes.h"
#include "kernels/formats/decoders.h"

#include <string.h>

/* The float types step by a run of 8, and may end with fewer. */
#define EXPAND_LOOP(NAME, name, id, weights, bytes)                                              \
    static void expand_##name(const uint8_t *restrict blocks, size_t count,                      \
                              float *restrict output) {                                          \
        enum { STEP = (weights) == 1 ? 8 : (weights), STEP_BYTES = STEP / (weights) * (bytes) }; \
        for (; count >= STEP; count -= STEP, blocks += STEP_BYTES, output += STEP) {             \
            UNROLL_RUNS                                                                          \
            for (u32 run = 0; run < STEP / 8; run++)                                             \
                DECODE8(name, blocks, 0, run * 8, output + (size_t)run * 8);                     \
        }                                                                                        \
        for (size_t i = 0; (weights) == 1 && i < count; i++)                                     \
            output[i] = DECODE1(name, blocks, i * (bytes));                                      \
    }
GPUHAL_WEIGHT_TYPES(EXPAND_LOOP)

#define EXPAND_ENTRY(NAME, name, id, weights, bytes) [id] = expand_##name,
static const ghal_expand_loop expand_loops[] = {GPUHAL_WEIGHT_TYPES(EXPAND_ENTRY)};

static void narrow_to_f16(const float *restrict values, size_t count, uint16_t *restrict output) {
    size_t i = 0;
#ifdef LANES_AVX2
#pragma GCC unroll 4
    for (; i < count / 8 * 8; i += 8) {
        __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT);
        _mm_storeu_si128((__m128i *)(output + i), halves);
    }
#endif
    for (; i < count; i++)
        output[i] = ghal_round_to_f16(values[i]);
}

static void narrow_to_bf16(const float *restrict values, size_t count, uint16_t *restrict output) {
    for (size_t i = 0; i < count; i++)
        output[i] = ghal_round_to_bf16(values[i]);
}

static void copy_past_cache(void *restrict to, const void *restrict from, size_t size) {
    size_t done = 0;
#ifdef LANES_AVX2
    for (; (uintptr_t)to % 32 == 0 && done < size / 32 * 32; done += 32)
        _mm256_stream_si256((__m256i *)to + done / 32,
                            _mm256_loadu_si256((const __m256i *)from + done / 32));
#endif
    memcpy((char *)to + done, (const char *)from + done, size - done);
}
