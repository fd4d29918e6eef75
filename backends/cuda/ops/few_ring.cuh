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

/* The 16-byte units that hold a row of the first tile. It waits in shared memory, as a register
 * that spilled would be a trip to the L2 cache for each tile. */
struct alignas(16) row_units {
    size_t from;
    u32 size, tiles;
};
static_assert(FEW_UNITS_AT + FEW_TILE_ROWS * sizeof(row_units) == FEW_WARPS_AT);

/* Each stage has a barrier for its data. One more counts the threads that are done with a tile. */
struct few_ring {
    u32 barriers, first; /* shared addresses */
    u32 stages, pitch, tiles, step;
    u32 current = 0, lap = 0;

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

    /* Every thread takes part, after prepare. */
    FORMAT_FUNCTION few_ring(u32 barriers, u32 first, u32 stages, u32 pitch,
                             const few_source &source)
        : barriers(barriers), first(first), stages(stages), pitch(pitch),
          step(source.row_bytes * source.spread << source.shift) {
        const u32 row = threadIdx.x, lead = source.row_of(row) % 16;
        const u32 last = (1 << source.shift) - 1;
        if (row < FEW_TILE_ROWS)
            units_of(row) = {source.row_of(row) - lead, (source.size + lead + 15) / 16 * 16,
                             (source.rows + last - (row & last)) >> source.shift};
        tiles = uniform((source.rows + last) >> source.shift);
        __syncthreads();
    }

    FORMAT_FUNCTION row_units &units_of(u32 row) const {
        return shared_at<row_units>(barriers + FEW_UNITS_AT)[row];
    }

    /* In a stage. Rows are an even number of bytes, so it is the same for every tile. */
    FORMAT_FUNCTION u32 place_of(const few_source &source, u32 row) const {
        return row * pitch + source.row_of(row) % 16;
    }

    /* Rows past the end keep what they had. With the copy engine, the warps share out the rows, and
     * one stalls here while about a tile is still queued. */
    FORMAT_FUNCTION void fetch(u32 tile, u32 stage) const {
        const u32 thread = pinned(threadIdx.x);
        const u32 row = __CUDA_ARCH__ >= 900 ? thread / 32 + thread % 32 * (blockDim.x / 32)
                                             : thread / 8 % FEW_TILE_ROWS;
        const row_units units = units_of(row % FEW_TILE_ROWS);
        const u32 barrier = barriers + 8 * stage, to = first + (stage * 16 + row) * pitch;
        const u32 size = tile < units.tiles && row < FEW_TILE_ROWS ? units.size : 0;
        const size_t from = units.from + (size_t)tile * step;
#if __CUDA_ARCH__ >= 900
        byte_offset policy;
        asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
        if (row < FEW_TILE_ROWS)
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                         "r"(size)
                         : "memory");
        if (size)
            asm volatile("cp.async.bulk." RING_SPACE ".global.mbarrier::complete_tx::bytes"
                         ".L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(to),
                         "l"(from), "r"(size), "r"(barrier), "l"(policy)
                         : "memory");
        __syncwarp();
#else
#pragma unroll 1
        for (u32 i = thread / 128 * 128 + thread % 8 * 16; i < size; i += blockDim.x)
            copy_async(to + i, (const void *)(from + i));
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
#endif
    }

    /* Holds each warp back in turn. While memory is saturated, even a hit in the L2 cache waits. */
    static FORMAT_FUNCTION void pace() {
        constexpr u32 CYCLES = 4096; /* about as long as few_pack takes, with its hand-overs */
        const u32 start = clock(), delay = threadIdx.x / 32 * (CYCLES * 32 / blockDim.x);
        while ((u32)clock() - start < delay) {
        }
    }

    /* Waits for the next tile, and returns its address. */
    FORMAT_FUNCTION u32 await() const {
        await_barrier(barriers + 8 * current, lap);
        return first + current * 16 * pitch;
    }

    /* `tile` is the last that the caller is done with. */
    FORMAT_FUNCTION void await_all_done(u32 tile) const {
        await_barrier(barriers + 8 * FEW_MOST_STAGES, tile % 2);
    }

    /* Fetches the tile after next. The caller has seen every warp done with the tile before, whose
     * stage that takes unless there are only two. */
    FORMAT_FUNCTION void done(u32 tile) {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barriers + 8 * FEW_MOST_STAGES)
                     : "memory");
        if (stages == 2)
            await_all_done(tile);
        current = after(current);
        lap ^= current == 0;
        fetch(tile + 2, after(current));
    }

    FORMAT_FUNCTION u32 after(u32 stage) const {
        return stage + 1 == stages ? 0 : stage + 1;
    }
};
