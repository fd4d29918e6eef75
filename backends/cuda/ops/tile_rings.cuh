/* The two rings in shared memory that feed a tile of a matmul. Neither makes the whole thread block
 * wait. */
#pragma once

#include "backends/cuda/ops/ring.cuh"
#include "backends/cuda/ops/tile_products.cuh"

/* The packed input, a step to a stage, which a team of warps reads. Each stage is filled by a warp
 * of its own, and has two barriers: one for when it is full, and one for when the team has done
 * with it. */
struct line_ring {
    u32 barriers, first, stages, stage_bytes;
    u32 current = 0, lap = 0, last = MATMUL_MOST_STAGES; /* at first, a spare barrier */
    /* This warp's stage, and the step at which it next fills it. */
    u32 own, own_lap = 0, due;
    const unsigned char *from;
    u32 stride, size, steps;

    /* The thread block must meet at a barrier before it goes on. */
    FORMAT_FUNCTION line_ring(u32 barriers, u32 first, u32 stages, u32 stage_bytes, u32 warp,
                              u32 warps)
        : barriers(uniform(barriers)), first(uniform(first)), stages(stages),
          stage_bytes(stage_bytes), own(uniform(warp % 4 * (warps / 4) + warp / 4)) {
        const u32 lane = threadIdx.x % 32, arrivals = lane % 2               ? warps
                                                      : __CUDA_ARCH__ >= 900 ? 1
                                                                             : 32;
        if (warp != 0 || lane >= MATMUL_BARRIERS)
            return;
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + lane * 8), "r"(arrivals)
                     : "memory");
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    }

    FORMAT_FUNCTION void fill() {
        const u32 to = first + own * stage_bytes, full = barriers + own * 16;
#if __CUDA_ARCH__ >= 900
        asm volatile("{ .reg .pred elected;\n"
                     "elect.sync _|elected, 0xffffffff;\n"
                     "@elected mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
                     "@elected cp.async.bulk." RING_SPACE ".global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3]; }" ::"r"(to),
                     "l"(from), "r"(size), "r"(full)
                     : "memory");
#else
#pragma unroll 4
        for (u32 at = threadIdx.x % 32 * 16; at < size; at += 32 * 16)
            copy_async(to + at, from + at);
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(full) : "memory");
#endif
        from += stages * stride;
    }

    /* A stage is refilled a little after its step, when the other warps have done with it too. */
    FORMAT_FUNCTION u32 lag() const {
        return stages > 4 ? 2 : 1;
    }

    /* The steps are `step_stride` bytes apart, and the tile has `step_size` of each. */
    FORMAT_FUNCTION void start(const void *lines, u32 step_stride, u32 step_size, u32 count) {
        from = (const unsigned char *)lines + own * step_stride;
        stride = step_stride, size = step_size, steps = count;
        due = own < stages && own + stages < steps ? own + lag() : ~0u;
        if (own < stages && own < steps)
            fill();
    }

    /* Returns the current stage's address. */
    FORMAT_FUNCTION u32 await() const {
        await_barrier(barriers + current * 16, lap);
        return first + current * stage_bytes;
    }

    FORMAT_FUNCTION void advance() {
        last = current;
        current = current + 1 == stages ? 0 : current + 1;
        lap ^= !current;
    }

    FORMAT_FUNCTION void release_last() const {
        __syncwarp();
        asm volatile("{ .reg .pred first; setp.eq.u32 first, %1, 0;\n"
                     "@first mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(barriers + last * 16 + 8),
                     "r"(threadIdx.x % 32)
                     : "memory");
    }

    FORMAT_FUNCTION void refill(u32 step) {
        if (__builtin_expect(step == due, 0)) {
            await_barrier(barriers + own * 16 + 8, own_lap);
            fill();
            own_lap ^= 1;
            due = due - lag() + 2 * stages < steps ? due + stages : ~0u;
        }
    }
};

/* A warp's own 16 rows, a chunk to a stage, as the 16-byte units that hold them. A copy is several
 * times slower unless each of the cache's 32-byte sectors lands in one piece. */
template <class Decoder> struct row_ring {
    static constexpr u32 BYTES = TILE_CHUNK_BYTES(Decoder::WEIGHTS, Decoder::BYTES);
    static constexpr u32 PITCH = TILE_PITCH(Decoder::WEIGHTS, Decoder::BYTES);
    static constexpr u32 STAGE = TILE_STAGE(Decoder::WEIGHTS, Decoder::BYTES);
    static constexpr bool IS_LINE = TILE_IS_LINE(Decoder::WEIGHTS, Decoder::BYTES);
    static constexpr bool MAY_END_EARLY = Decoder::WEIGHTS < 256 && !IS_LINE;
    /* Hopper's tensor cores read lines in place, so a stage is refilled one step later. */
    static constexpr u32 LAG = IS_LINE && PRODUCTS_ARE_ASYNC;
    static constexpr u32 LANES = IS_LINE ? 8 : 4; /* that copy a row */

    const unsigned char *from; /* the first row's next chunk */
    u32 row_bytes, first, depth, current = 0;
    int rows, bytes_left;

    FORMAT_FUNCTION row_ring(u32 memory, u32 depth, const unsigned char *from, u32 row_bytes,
                             int rows, u32 bytes)
        : from(from), row_bytes(row_bytes), first(memory), depth(depth), rows(rows),
          bytes_left(bytes) {
#pragma unroll 1
        for (u32 stage = 0; stage < depth - LAG; stage++)
            refill();
    }

    FORMAT_FUNCTION u32 after(u32 stage) const {
        return stage + 1 == depth ? 0 : stage + 1;
    }

    /* Four rows in turn start in different banks. Lines are swizzled instead. */
    FORMAT_FUNCTION u32 place_of(u32 stage, u32 row) const {
        return first + stage * (blockDim.x / 32 * STAGE) +
               (IS_LINE ? row * PITCH : row % 4 * (STAGE / 4) + row / 4 * PITCH);
    }

    static FORMAT_FUNCTION u32 lead_of(u32 address) {
        return IS_LINE ? 0 : address & (Decoder::BYTES % 16 && Decoder::WEIGHTS > 1 ? 31 : 16);
    }

    /* Fills the current stage, which the warp has done with, and moves on. */
    FORMAT_FUNCTION void refill() {
        const u32 lane = threadIdx.x % 32, own = lane % LANES * 16;
        const u32 size = MAY_END_EARLY ? min(bytes_left, (int)BYTES) : BYTES;
        __syncwarp();
        UNROLL
        for (u32 i = 0; i < LANES / 2; i++) {
            const u32 row = i * 32 / LANES + lane / LANES;
            const unsigned char *start = from + row * row_bytes;
            const u32 lead = lead_of((u32)(size_t)start),
                      to = place_of(current, row) + (IS_LINE ? own ^ row % 8 * 16 : own);
            UNROLL
            for (u32 at = 0; at < PITCH; at += LANES * 16)
                if (bytes_left > 0 && (int)row < rows && at + own + 16 > lead &&
                    at + own < size + lead)
                    asm volatile(
                        "cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(to + at),
                        "l"(start + (int)(own - lead) + at)
                        : "memory");
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        from += BYTES;
        bytes_left -= BYTES;
        current = after(current);
    }

    /* Gives the addresses of the quad's two rows in the oldest stage. */
    FORMAT_FUNCTION void await(u32 (&places)[2]) {
        static_assert(MATMUL_MOST_DEPTH == 4);
        asm volatile("{ .reg .pred two, three; setp.eq.u32 two, %0, 2; setp.eq.u32 three, %0, 3;\n"
                     "@two cp.async.wait_group %1; @three cp.async.wait_group %2;\n"
                     "cp.async.wait_group %3; }" ::"r"(depth),
                     "n"(1 - LAG), "n"(2 - LAG), "n"(3 - LAG)
                     : "memory");
        __syncwarp();
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            const u32 row = threadIdx.x % 32 / 4 + r * 8;
            places[r] = place_of(LAG ? after(current) : current, row) +
                        lead_of((u32)(size_t)from + row * row_bytes - depth * BYTES);
        }
    }
};
