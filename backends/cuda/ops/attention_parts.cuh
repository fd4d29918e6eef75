/* A row's results over some of its positions, as warps and a cluster's thread blocks pass them
 * through shared memory: SIZE sums, the largest score, and the total weight. */
#pragma once

#include "backends/cuda/ops/attention.cuh"

/* LANES lanes share it, and each holds pairs of sums from its `column` on. */
template <u32 SIZE, u32 LANES> struct part_of_row {
    float largest, total, sums[SIZE / LANES];

    /* Joins COUNT parts, which are PITCH bytes apart. */
    template <u32 COUNT, u32 PITCH> FORMAT_FUNCTION void gather(u32 first, u32 column) {
        float2 ends[COUNT];
        largest = NO_SCORE;
        UNROLL
        for (u32 n = 0; n < COUNT; n++) {
            ends[n] = *shared_at<float2>(first + n * PITCH + SIZE * 4);
            largest = fmaxf(largest, ends[n].x);
        }
        UNROLL
        for (u32 n = 0; n < COUNT; n++) {
            const float fade = power_of_two(ends[n].x - largest);
            total = fade * ends[n].y + (n ? total : 0);
            UNROLL
            for (u32 i = 0; i < SIZE / LANES; i += 2) {
                const float2 pair =
                    *shared_at<float2>(first + n * PITCH + (i * LANES + column) * 4);
                sums[i] = fade * pair.x + (n ? sums[i] : 0);
                sums[i + 1] = fade * pair.y + (n ? sums[i + 1] : 0);
            }
        }
    }
};

/* A barrier that counts the bytes that a cluster's blocks store in this one's shared memory. That
 * takes no fence, which would cost more than all the rest. CUDA 12.0 has no such stores, so there
 * it counts ordinary ones that are released. */
template <u32 SIZE, u32 LANES> struct cluster_inbox {
    u32 barrier;

    static constexpr bool COUNTS_BYTES = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ > 1200;

    FORMAT_FUNCTION void open(u32 bytes) const {
        if (threadIdx.x == 0)
            asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier),
                         "r"(COUNTS_BYTES ? 1 : bytes / 8)
                         : "memory");
        __syncwarp();
        asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory");
        if (COUNTS_BYTES && threadIdx.x == 0)
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                         "r"(bytes)
                         : "memory");
    }

    static FORMAT_FUNCTION u32 in_block(u32 rank, u32 address) {
        asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
        return address;
    }

    FORMAT_FUNCTION void send(const part_of_row<SIZE, LANES> &part, u32 rank, u32 address,
                              u32 column) const {
        const u32 to = in_block(rank, address), counter = in_block(rank, barrier);
        auto store = [&](u32 at, float x, float y) {
#define STORE_PAIR(code) \
    asm volatile(code ::"r"(to + at * 4), "f"(x), "f"(y), "r"(counter) : "memory")
            if constexpr (COUNTS_BYTES)
                STORE_PAIR("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], "
                           "{%1, %2}, [%3];");
            else
                STORE_PAIR("st.shared::cluster.v2.f32 [%0], {%1, %2};\n"
                           "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%3];");
        };
        UNROLL
        for (u32 i = 0; i < SIZE / LANES; i += 2)
            store(i * LANES + column, part.sums[i], part.sums[i + 1]);
        if (column == 0)
            store(SIZE, part.largest, part.total);
    }

    FORMAT_FUNCTION void await() const {
        asm volatile("{ .reg .pred done;\nagain:\n"
                     "mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%0], 0;\n"
                     "@!done bra again; }" ::"r"(barrier)
                     : "memory");
    }
};
