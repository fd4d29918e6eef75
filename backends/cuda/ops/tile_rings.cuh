/* The two rings in shared memory that feed a tile of a matmul. Neither makes the whole thread block
 * wait. */
#pragma once

#include "backends/cuda/ops/ring.cuh"

/* Tells the compiler that a value is the same in every lane. */
FORMAT_FUNCTION u32 uniform(u32 value) {
    return __shfl_sync(WHOLE_WARP, value, 0);
}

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
        if (warp == 0 && lane < MATMUL_BARRIERS)
            asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + lane * 8),
                         "r"(arrivals)
                         : "memory");
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    }

    static FORMAT_FUNCTION void await_barrier(u32 barrier, u32 parity) {
        asm volatile("{ .reg .pred done;\nagain:\n"
                     "mbarrier." RING_WAIT ".parity.shared.b64 done, [%0], %1;\n"
                     "@!done bra again; }" ::"r"(barrier),
                     "r"(parity)
                     : "memory");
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

/* A warp's own 16 rows, a chunk to a stage, as the 16-byte units that hold them. */
template <class Decoder> struct row_ring {
    static constexpr u32 BYTES =
        TILE_CHUNK(Decoder::WEIGHTS, Decoder::BYTES) / Decoder::WEIGHTS * Decoder::BYTES;
    static constexpr u32 PITCH = TILE_PITCH(Decoder::WEIGHTS, Decoder::BYTES);
    static constexpr u32 MOST_LEAD = Decoder::WEIGHTS > 1 && Decoder::BYTES % 16 ? 15 : 0;
    static constexpr bool MAY_END_EARLY =
        Decoder::WEIGHTS < 256 && BYTES > Decoder::BYTES * 64 / Decoder::WEIGHTS;
    /* A quad copies the rows that it unpacks, but floats are copied in whole lines of the cache. */
    static constexpr u32 LANES = Decoder::WEIGHTS == 1 ? 8 : 4, ROWS = LANES / 2;

    const unsigned char *from[ROWS];
    u32 first, depth, current = 0;
    int bytes_left;

    template <class RowAt>
    FORMAT_FUNCTION row_ring(u32 memory, u32 depth, u32 warp, u32 columns, RowAt row_at)
        : first(memory + warp * depth * 16 * PITCH), depth(depth),
          bytes_left(columns / Decoder::WEIGHTS * Decoder::BYTES) {
        UNROLL
        for (u32 r = 0; r < ROWS; r++)
            from[r] = row_at((r * 32 + threadIdx.x % 32) / LANES) + threadIdx.x % LANES * 16;
#pragma unroll 1
        for (u32 stage = 0; stage < depth; stage++)
            refill();
    }

    /* Fills the current stage, which the warp has done with, and moves on. */
    FORMAT_FUNCTION void refill() {
        const u32 lane = threadIdx.x % 32;
        const u32 to = first + (current * 16 + lane / LANES) * PITCH + lane % LANES * 16;
        __syncwarp();
        UNROLL
        for (u32 r = 0; r < ROWS; r++) {
            const u32 lead = (u32)(size_t)from[r] & MOST_LEAD;
            const int size = MAY_END_EARLY ? min(bytes_left, (int)BYTES) : BYTES;
            const int end = size + lead - lane % LANES * 16;
            UNROLL
            for (int at = 0; at < (int)(BYTES + MOST_LEAD); at += LANES * 16)
                if (bytes_left > 0 && at < end)
                    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(
                                     to + r * 32 / LANES * PITCH + at),
                                 "l"(from[r] - lead + at)
                                 : "memory");
            from[r] += BYTES;
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        bytes_left -= BYTES;
        current = current + 1 == depth ? 0 : current + 1;
    }

    /* Gives the addresses of the quad's two rows in the current stage. */
    FORMAT_FUNCTION void await(u32 (&rows)[2]) const {
        static_assert(MATMUL_MOST_DEPTH == 4);
        asm volatile("{ .reg .pred two, three; setp.eq.u32 two, %0, 2; setp.eq.u32 three, %0, 3;\n"
                     "@two cp.async.wait_group 1; @three cp.async.wait_group 2;\n"
                     "cp.async.wait_group 3; }" ::"r"(depth)
                     : "memory");
        __syncwarp();
        UNROLL
        for (u32 r = 0; r < 2; r++)
            rows[r] = first + (current * 16 + threadIdx.x % 32 / 4 + r * 8) * PITCH +
                      (((u32)(size_t)from[r] - depth * BYTES) & MOST_LEAD);
    }
};
