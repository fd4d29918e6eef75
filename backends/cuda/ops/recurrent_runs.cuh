/* What the recurrent kernels share. A thread block takes ROWS rows of one head's state, and
 * RECURRENT_LANES lanes keep each in registers. The tokens come through shared memory, a run at a
 * time. */
#pragma once

#include "backends/cuda/ops/basics.cuh"

#include "kernels/ops/functions.h"
#include "kernels/ops/recurrent/recurrence.h"

/* What a token does to a row: it fades by the rates, gains the writer, and is read by the reader.
 */
struct step_places {
    const float *writer, *reader, *rates, *gain, *values;
};

FORMAT_FUNCTION void copy_quad_async(float4 *to, const float *from) {
#if __CUDA_ARCH__ >= 800
    copy_async(shared_address(to), from);
#else
    *to = *(const float4 *)from;
#endif
}

template <u32 SIZE, u32 ROWS> struct token_run {
    static constexpr u32 LENGTH = RUN_LENGTH(SIZE);
    float4 writers[LENGTH][SIZE / 4], readers[LENGTH][SIZE / 4];
    float values[LENGTH][ROWS + 8]; /* padded, so that tokens fall in different banks */
    float rates[LENGTH], gains[LENGTH];

    /* `places_of` takes a token. With PADS, those from `end` on are made to change nothing. */
    template <bool PADS, class Places>
    FORMAT_FUNCTION void fetch(u32 first, u32 end, u32 first_value, Places places_of) {
        const u32 lane = threadIdx.x % RECURRENT_LANES, own = threadIdx.x / RECURRENT_LANES;
        if (own < LENGTH && first + own < end) {
            const step_places from = places_of(first + own);
            UNROLL
            for (u32 i = 0; i < SIZE / 4; i += RECURRENT_LANES) {
                copy_quad_async(&writers[own][i + lane], from.writer + 4 * (i + lane));
                copy_quad_async(&readers[own][i + lane], from.reader + 4 * (i + lane));
            }
            UNROLL
            for (u32 i = 0; i < ROWS; i += RECURRENT_LANES)
                copy_float_async(&values[own][i + lane], from.values + first_value + i + lane);
            if (lane < 2)
                copy_float_async(lane ? &gains[own] : &rates[own], lane ? from.gain : from.rates);
        } else if (PADS && own < LENGTH && first < end) {
            for (u32 i = lane; i < SIZE / 4; i += RECURRENT_LANES)
                writers[own][i] = readers[own][i] = {};
            for (u32 i = lane; i < ROWS; i += RECURRENT_LANES)
                values[own][i] = 0;
            if (lane == 0)
                rates[own] = gains[own] = 0;
        }
    }
};

/* A lane's share of a row. */
template <u32 SIZE> struct row_share {
    static constexpr u32 QUADS = SIZE / 4 / RECURRENT_LANES;
    float4 quads[QUADS];

    FORMAT_FUNCTION void load(const void *row, u32 lane) {
        UNROLL
        for (u32 i = 0; i < QUADS; i++)
            quads[i] = ((const float4 *)row)[i * RECURRENT_LANES + lane];
    }

    FORMAT_FUNCTION void store(float *row, u32 lane) const {
        UNROLL
        for (u32 i = 0; i < QUADS; i++)
            ((float4 *)row)[i * RECURRENT_LANES + lane] = quads[i];
    }

    FORMAT_FUNCTION void fade(float by) {
        UNROLL
        for (float4 &v : quads)
            v = {v.x * by, v.y * by, v.z * by, v.w * by};
    }

    FORMAT_FUNCTION void add(float amount, const row_share &other) {
        UNROLL
        for (u32 i = 0; i < QUADS; i++) {
            const float4 v = quads[i], w = other.quads[i];
            quads[i] = {fmaf(amount, w.x, v.x), fmaf(amount, w.y, v.y), fmaf(amount, w.z, v.z),
                        fmaf(amount, w.w, v.w)};
        }
    }

    /* More CHAINS of sums have a shorter delay. */
    template <u32 CHAINS> FORMAT_FUNCTION float dot(const row_share &other) const {
        float sums[CHAINS] = {};
        UNROLL
        for (u32 i = 0; i < QUADS * 4; i++)
            sums[i % CHAINS] += (&quads[i / 4].x)[i % 4] * (&other.quads[i / 4].x)[i % 4];
        UNROLL
        for (u32 i = CHAINS - 1; i; i--)
            sums[i / 2] += sums[i];
        return sums[0];
    }
};
