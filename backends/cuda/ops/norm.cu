/* An RMS norm in one round trip to memory. A thread block holds a row in registers. */
#include "backends/cuda/ops/basics.cuh"

#include "kernels/ops/functions.h"

extern "C" __global__ void __launch_bounds__(NORM_THREADS)
    rms_norm(norm_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(norm)) {
    const norm_args &args = scalars_of(passed);
    release_next_kernel();
    const auto *from = (const float4 *)input + (args.input_at + blockIdx.x * args.input_s1) / 4;
    const auto *gains_from = (const float4 *)weight + args.weight_at / 4;
    auto *to = (float4 *)output + (args.output_at + blockIdx.x * args.output_s1) / 4;
    const u32 quads = args.columns / 4;
#pragma unroll 1
    for (u32 line = threadIdx.x; HAS(WITH_WEIGHT) && line * 32 < args.columns; line += NORM_THREADS)
        prefetch_line((const float *)gains_from + line * 32);
    await_previous_kernel();
    float4 held[NORM_QUADS], gains[NORM_QUADS];
    UNROLL
    for (u32 i = 0, at = threadIdx.x; i < NORM_QUADS; i++, at += NORM_THREADS) {
        held[i] = at < quads ? from[at] : float4{};
        gains[i] = HAS(WITH_WEIGHT) && at < quads ? gains_from[at] : float4{1, 1, 1, 1};
    }
    float squares = 0;
    UNROLL
    for (const float4 &v : held)
        squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    const float f = rms_factor(group_reduce<float, NORM_THREADS>(squares, add_values()),
                               args.columns, args.epsilon);
    UNROLL
    for (u32 i = 0, at = threadIdx.x; i < NORM_QUADS; i++, at += NORM_THREADS) {
        const float4 v = held[i], w = gains[i];
        if (at < quads)
            to[at] = {v.x * f * w.x, v.y * f * w.y, v.z * f * w.z, v.w * f * w.w};
    }
}
