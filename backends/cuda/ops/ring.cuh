/* A warp's ring of shared-memory stages, filled from global memory without passing through
 * registers: by the copy engine on Hopper and later, by cp.async on Ampere, and else by loads.
 * Each stage starts with its barrier. */
#pragma once

/* On sm_120 a copy to shared::cluster becomes a call into the driver, which sets gigabytes aside
 * for it. Older toolkits know no other form. */
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define RING_SPACE "shared::cta"
#else
#define RING_SPACE "shared::cluster"
#endif

struct warp_ring {
    u32 first; /* shared addresses */
    u32 end;
    u32 stage_bytes;
    u32 current;
    u32 lap; /* the parity of the times that it has gone round */

    FORMAT_FUNCTION warp_ring(u32 address, u32 stages, u32 bytes)
        : first(address), end(address + stages * bytes), stage_bytes(bytes), current(address),
          lap(0) {
        [[maybe_unused]] u32 lane = threadIdx.x % 32;
#if __CUDA_ARCH__ >= 900
        if (lane < stages)
            asm volatile("mbarrier.init.shared.b64 [%0], 1;\nfence.proxy.async.shared::cta;" ::"r"(
                             first + lane * bytes)
                         : "memory");
#elif __CUDA_ARCH__ >= 800
        if (lane < stages)
            asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(first + lane * bytes)
                         : "memory");
#endif
        __syncwarp();
    }

    FORMAT_FUNCTION u32 after(u32 stage) const {
        return stage + stage_bytes == end ? first : stage + stage_bytes;
    }

    /* Fetches the 16-byte units that hold the range. Every lane calls it, having done with the
     * stage's last contents. */
    template <bool ALIGNED>
    FORMAT_FUNCTION void fetch(u32 stage, const unsigned char *from, u32 size) const {
        if (!ALIGNED) {
            u32 lead = (u32)(size_t)from % 16;
            from -= lead;
            size = (size + lead + 15) / 16 * 16;
        }
        __syncwarp();
#if __CUDA_ARCH__ >= 900
        /* Weights are read once, so they are the first to leave the L2 cache. */
        asm volatile("{ .reg .pred elected; .reg .b64 policy;\n"
                     "createpolicy.fractional.L2::evict_first.b64 policy, 1.0;\n"
                     "elect.sync _|elected, 0xffffffff;\n"
                     "@elected mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
                     "@elected cp.async.bulk." RING_SPACE ".global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1], %2, [%3], policy; }" ::"r"(stage + STAGE_HEADER),
                     "l"(from), "r"(size), "r"(stage)
                     : "memory");
#elif __CUDA_ARCH__ >= 800
#pragma unroll 1
        for (u32 at = threadIdx.x % 32 * 16; at < size; at += 32 * 16)
            copy_async(stage + STAGE_HEADER + at, from + at);
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(stage) : "memory");
#else
#pragma unroll 2
        for (u32 at = threadIdx.x % 32 * 16; at < size; at += 32 * 16)
            *shared_at<uint4>(stage + STAGE_HEADER + at) = __ldcs((const uint4 *)(from + at));
        __syncwarp();
#endif
    }

    /* Waits for the current stage, and returns the address of its data. */
    FORMAT_FUNCTION u32 await() const {
#if __CUDA_ARCH__ >= 800
        await_barrier(current, lap);
#endif
        return current + STAGE_HEADER;
    }

    FORMAT_FUNCTION void advance() {
        current = after(current);
        lap ^= current == first;
    }
};
