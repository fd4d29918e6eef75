/* A thread block's ring of tiles of 16 rows in shared memory, on Ampere and later. */
#pragma once

#include "backends/cuda/ops/few_tokens.h"
#include "backends/cuda/ops/ring.cuh"

struct few_source {
    const unsigned char *top, *bottom; /* the first tile's rows 0 and 8 */
    u32 row_bytes, size;               /* of a whole row, and of the part to fetch */
    u32 shift, rows;                   /* a tile takes 1 << shift: 8 each of two matrices, or 16 */
    u32 spread;                        /* from one of its tiles to the next, in tiles */

    FORMAT_FUNCTION size_t row_of(u32 row) const {
        return (size_t)(row < 8 ? top : bottom) + row % 8 * row_bytes;
    }
};

/* Each stage has a barrier for its data. One more counts the threads that are done with a tile. */
struct few_ring {
    u32 barriers, first; /* shared addresses */
    u32 stages, pitch, tiles, step;
    u32 current = 0, lap = 0, fetched = 0, next = 0;
    /* The thread's share of a tile. */
    size_t from;
    u32 to, size, own_tiles;

    static FORMAT_FUNCTION void prepare(u32 barriers) {
        const u32 arrivals = __CUDA_ARCH__ >= 900 ? 16 : blockDim.x;
        if (threadIdx.x != 0)
            return;
        UNROLL
        for (u32 i = 0; i <= FEW_MOST_STAGES; i++)
            asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + 8 * i),
                         "r"(i < FEW_MOST_STAGES ? arrivals : blockDim.x)
                         : "memory");
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    }

    /* Every thread takes part, after prepare. With the copy engine, the warps share out the rows.
     */
    FORMAT_FUNCTION few_ring(u32 barriers, u32 first, u32 stages, u32 pitch,
                             const few_source &source)
        : barriers(barriers), first(first), stages(stages), pitch(pitch),
          step(source.row_bytes * source.spread << source.shift) {
#if __CUDA_ARCH__ >= 900
        const u32 row = threadIdx.x / 32 + threadIdx.x % 32 * (blockDim.x / 32), skipped = 0;
#else
        const u32 row = threadIdx.x / (blockDim.x / 16),
                  skipped = threadIdx.x % (blockDim.x / 16) * 16;
#endif
        const u32 lead = source.row_of(row) % 16, bytes = (source.size + lead + 15) / 16 * 16;
        const u32 last = (1 << source.shift) - 1;
        from = source.row_of(row) - lead + skipped;
        to = first + row * pitch + skipped;
        size = row < 16 ? bytes - min(skipped, bytes) : 0;
        tiles = (source.rows + last) >> source.shift;
        own_tiles = (source.rows + last - (row & last)) >> source.shift;
        __syncthreads();
    }

    /* In a stage. Rows are an even number of bytes, so it is the same for every tile. */
    FORMAT_FUNCTION u32 place_of(const few_source &source, u32 row) const {
        return row * pitch + source.row_of(row) % 16;
    }

    /* Fetches the 16-byte units that hold each row of the next tile. Rows past the end keep what
     * they had. A warp stalls here while about a tile is still queued. */
    FORMAT_FUNCTION void fetch() {
        const u32 barrier = barriers + 8 * next, at = to + next * 16 * pitch;
        const u32 bytes = fetched < own_tiles ? size : 0;
#if __CUDA_ARCH__ >= 900
        if (size)
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                         "r"(bytes)
                         : "memory");
        if (bytes)
            asm volatile("{ .reg .b64 policy;\n"
                         "createpolicy.fractional.L2::evict_first.b64 policy, 1.0;\n"
                         "cp.async.bulk." RING_SPACE ".global.mbarrier::complete_tx::bytes"
                         ".L2::cache_hint [%0], [%1], %2, [%3], policy; }" ::"r"(at),
                         "l"(from), "r"(bytes), "r"(barrier)
                         : "memory");
        __syncwarp();
#else
#pragma unroll 1
        for (u32 i = 0; i < bytes; i += blockDim.x)
            copy_async(at + i, (const void *)(from + i));
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
#endif
        from += step;
        fetched++;
        next = next + 1 == stages ? 0 : next + 1;
    }

    /* Holds each warp back in turn. While memory is saturated, even a hit in the L2 cache waits. */
    static FORMAT_FUNCTION void pace() {
        constexpr u32 CYCLES = 4096; /* about as long as few_pack takes, with its hand-overs */
        const u32 start = clock(), delay = threadIdx.x / 32 * (CYCLES * 32 / blockDim.x);
        while ((u32)clock() - start < delay) {
        }
    }

    FORMAT_FUNCTION void fetch_up_to(u32 end) {
#pragma unroll 1
        while (fetched < min(end, tiles))
            fetch();
    }

    /* Fetches ahead, waits for the tile, and returns its address. The caller has seen every warp
     * done with the tile before last. The last one's stage is left alone unless it is the only
     * other. */
    FORMAT_FUNCTION u32 await(u32 tile) {
        if (stages == 2)
            await_all_done(tile - 1);
        fetch_up_to(tile + 2);
        await_barrier(barriers + 8 * current, lap);
        return first + current * 16 * pitch;
    }

    /* `tile` is the one before the caller's. */
    FORMAT_FUNCTION void await_all_done(u32 tile) const {
        await_barrier(barriers + 8 * FEW_MOST_STAGES, tile % 2);
    }

    FORMAT_FUNCTION void done() {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barriers + 8 * FEW_MOST_STAGES)
                     : "memory");
        current = current + 1 == stages ? 0 : current + 1;
        lap ^= current == 0;
    }
};
