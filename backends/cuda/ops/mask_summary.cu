/* A thread block summarises a token's mask. A warp reads eight tiles at once, for a byte of it. */
#include "backends/cuda/ops/basics.cuh"

struct alignas(16) mask_run {
    unsigned short biases[SUMMARY_PLACES];
};

extern "C" __global__ void __launch_bounds__(SUMMARY_THREADS, 1)
    mask_summary(mask_summary_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(mask_summary)) {
    static_assert(MASK_TILE == 4 * SUMMARY_PLACES && SUMMARY_THREADS % 32 == 0);
    constexpr u32 WORD_RUNS = 32 * MASK_TILE / SUMMARY_PLACES;
    const mask_summary_args &args = scalars_of(passed);
    __shared__ u32 all_start, all_end, all_zeros;
    release_next_kernel();
    const auto *runs = (const mask_run *)(mask + (args.mask_at + blockIdx.x * args.mask_s1) * 2ull);
    u32 *to = (u32 *)summary + args.summary_at + blockIdx.x * args.summary_s1;
    const u32 lane = threadIdx.x % 32, count = args.capacity / SUMMARY_PLACES;
    if (threadIdx.x == 0) {
        all_start = args.capacity;
        all_end = all_zeros = 0;
    }
    __syncthreads();
    await_previous_kernel();
    u32 start = args.capacity, end = 0, zeros = 0;
#pragma unroll 1
    for (u32 run = threadIdx.x; run < divide_up(count, WORD_RUNS) * WORD_RUNS;
         run += SUMMARY_THREADS) {
        u32 seen = 0;
        if (run < count) {
            const mask_run own = runs[run];
            UNROLL
            for (u32 i = 0; i < SUMMARY_PLACES; i++) {
                seen |= (u32)(own.biases[i] != F16_HIDDEN) << i;
                zeros += !(own.biases[i] & 0x7fff);
            }
        }
        if (seen) {
            start = min(start, run * SUMMARY_PLACES + __ffs(seen) - 1);
            end = run * SUMMARY_PLACES + 32 - __clz(seen);
        }
        const u32 lanes = __ballot_sync(WHOLE_WARP, seen);
        const u32 tiles = __ballot_sync(WHOLE_WARP, lanes >> lane % 8 * 4 & 15);
        if (lane == 0)
            ((unsigned char *)(to + MASK_HEADER))[run / 32] = tiles;
    }
    start = ~warp_largest(~start);
    end = warp_largest(end);
    zeros = warp_reduce(zeros, [](u32 a, u32 b) { return a + b; });
    if (lane == 0 && end) {
        atomicMin(&all_start, start);
        atomicMax(&all_end, end);
        atomicAdd(&all_zeros, zeros);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        to[0] = start = min(all_start, all_end);
        to[1] = all_end;
        to[2] = all_zeros != all_end - start;
    }
}
