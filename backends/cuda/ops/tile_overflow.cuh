/* A quantised weight may be past the range of f16, which leaves none of its row's sums finite. Its
 * warp then works that row out again, slowly. */
#pragma once

#include "backends/cuda/ops/weight_tiles.cuh"

/* A row in global memory by a tile's `token`, whose packed lines are `lines_apart`. */
template <class Decoder>
__device__ __noinline__ float multiply_in_f32(const unsigned char *row, const uint4 *line,
                                              u32 lines_apart, u32 token, u32 columns) {
    constexpr u32 PAIRS = tile_for<Decoder>::type::LANE_PAIRS;
    float sum = 0;
#pragma unroll 1
    for (u32 column = threadIdx.x % 32 * 8; column < columns; column += 32 * 8) {
        const uint4 *units = line + (byte_offset)(column / 64) * lines_apart * 8;
        float weights[8];
        Decoder::decode(row, column, 0, weights);
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            const u32 pair = column % 64 / 2 + i, unit = pair / (4 * PAIRS) * PAIRS + pair % PAIRS;
            const u32 halves = __ldcg((const u32 *)&units[unit ^ token % 8] + pair / PAIRS % 4);
            sum += weights[2 * i] * float_from_half(halves) +
                   weights[2 * i + 1] * float_from_half(halves >> 16);
        }
    }
    return warp_reduce(sum, add_values());
}

/* The warp has just put its rows' sums at `sums`, with tokens `pitch` apart. It leaves a token once
 * the cause turns out to be a NaN or an infinity. */
template <class Multiply>
FORMAT_FUNCTION void mend_overflows(u32 sums, u32 pitch, int rows, u32 tokens, Multiply multiply) {
    const int lane = threadIdx.x % 32;
    auto sum_of = [&](u32 row, u32 token) {
        return shared_at<float>(sums + token * pitch + row * 4);
    };
    bool is_spoilt = lane < min(rows, 16);
    __syncwarp();
#pragma unroll 1
    for (u32 token = 0; is_spoilt && token < tokens; token++)
        is_spoilt = !isfinite(*sum_of(lane, token));
    __syncwarp();
    const u32 spoilt = __ballot_sync(WHOLE_WARP, is_spoilt);
#pragma unroll 1
    for (u32 token = 0; spoilt && token < tokens; token++) {
#pragma unroll 1
        for (u32 left = spoilt; left; left &= left - 1) {
            const float sum = multiply(__ffs(left) - 1, token);
            if (!isfinite(sum))
                break;
            if (lane == 0)
                *sum_of(__ffs(left) - 1, token) = sum;
        }
    }
}
