/* What the warps of a prompt's thread block share: rings of tiles, and the barriers that pass them
 * from those that fetch to those that inspect and multiply. */
#pragma once

#include "backends/cuda/ops/prefill_tiles.cuh"

/* The smaller halves are rounding errors, with signs of their own. So without them a score's error
 * has a variance of the sum over its elements of (smaller half x key)^2, and its weight the same
 * relative one. They are left out of a tile only where, for each key, that deviation is within this
 * over each warp's rows. */
#define MOST_DEVIATION 1.4e-3f

/* Counts arrivals, in laps. */
struct lap_barrier {
    unsigned long long state;

    FORMAT_FUNCTION void reset(u32 count) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(count)
                     : "memory");
    }

    FORMAT_FUNCTION void arrive() {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }

    /* Once the thread's copies have landed. */
    FORMAT_FUNCTION void arrive_with_copies() {
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    /* The lap before the first counts as ended. */
    FORMAT_FUNCTION void await(u32 lap) {
        asm volatile("{ .reg .pred done;\nagain:\n"
#if __CUDA_ARCH__ >= 900
                     "mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
#else
                     "mbarrier.test_wait.parity.shared.b64 done, [%0], %1;\n"
                     "@!done nanosleep.u32 40;\n"
#endif
                     "@!done bra again; }" ::"r"(shared_address(this)),
                     "r"(lap % 2)
                     : "memory");
    }
};

/* A barrier for each of a ring's stages, which are taken in turn. */
template <u32 STAGES> struct stage_barriers {
    lap_barrier each[STAGES];

    FORMAT_FUNCTION void reset(u32 count) {
        UNROLL
        for (lap_barrier &barrier : each)
            barrier.reset(count);
    }

    FORMAT_FUNCTION lap_barrier &of(u32 turn) {
        return each[turn % STAGES];
    }

    FORMAT_FUNCTION void await(u32 turn, u32 laps_back = 0) {
        of(turn).await(turn / STAGES - laps_back);
    }
};

/* A stage of keys comes with a note: its first position and these. After a run of rows of one
 * sequence comes an empty stage, whose note has the run's end. */
enum : u32 { NEEDS_BOTH_HALVES = 1, HAS_EDGES = 2, ENDS_RUN = 1u << 31 };

/* SIZE is the head size, rounded up. */
template <u32 SIZE> struct prompt_block {
    static constexpr u32 TILE = PROMPT_TILE(SIZE, HAS_WGMMA), TILE_BYTES = TILE * SIZE * 2;
    static constexpr u32 ROW_WARPS = PROMPT_ROWS / 16;
    static constexpr u32 KEY_STAGES = PROMPT_KEY_STAGES(HAS_WGMMA),
                         VALUE_STAGES = PROMPT_VALUE_STAGES;

    /* Dynamic memory follows it, and so has its alignment. */
    struct alignas(1024) shared_memory {
        stage_barriers<KEY_STAGES> keys_fetched, keys_inspected, keys_used;
        stage_barriers<VALUE_STAGES> values_fetched, values_used;
        lap_barrier queries_staged;
        u32 notes[KEY_STAGES];
        u32 present[KEY_STAGES][TILE / 32];
        alignas(16) u32 located[2][TILE]; /* the keys' rows, and the values' */
        uint2 spans[PROMPT_ROWS];
        u32 sequences[PROMPT_ROWS];
        unsigned char tokens[PROMPT_ROWS]; /* counted from the first row's */
        u32 variances[SIZE]; /* floats: the most that each element of a key adds, for its square */
    };
    static_assert(sizeof(shared_memory) <= PROMPT_STATIC_SHARED(HAS_WGMMA));

    const attention_job &job;
    const attend_args &args;
    shared_memory &shared;
    u32 first_row, row_count, first_token, warp;
    u32 ragged;

    static FORMAT_FUNCTION u32 keys_at(u32 turn) {
        return shared_address(dynamic_memory) + turn % KEY_STAGES * TILE_BYTES;
    }

    static FORMAT_FUNCTION u32 values_at(u32 turn) {
        return keys_at(0) + (KEY_STAGES + turn % VALUE_STAGES) * TILE_BYTES;
    }

    static FORMAT_FUNCTION u32 queries_at(bool is_larger) {
        return values_at(0) + VALUE_STAGES * TILE_BYTES + is_larger * PROMPT_ROWS * SIZE * 2;
    }

    /* One past the last row counts as the last. */
    FORMAT_FUNCTION u32 whole_row(u32 row) const {
        return first_row + min(row, row_count - 1);
    }
};
