/* Dot products of 64 weights with 16-bit activations, a lane's share of a slice, from the formats'
 * unpackers. A lane has four runs of 16. */
#pragma once

#include "backends/cuda/ops/unpackers.cuh"

struct activation_run {
    uint2 values[4]; /* four activations each */
    int minus_sum;   /* of the values, negated as the weights' offsets need it */
    float scale;     /* runs 2n and 2n + 1 of a row share one */
};

typedef activation_run lane_activations[4];

FORMAT_FUNCTION int dot_unsigned(u32 weights, uint2 activations, int sum) {
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(activations.x), "r"(weights));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(activations.y), "r"(weights));
    return sum;
}

FORMAT_FUNCTION int dot_signed(u32 weights, uint2 activations, int sum) {
    return __dp2a_hi((int)activations.y, (int)weights,
                     __dp2a_lo((int)activations.x, (int)weights, sum));
}

/* WIDEST is the most alignment that a caller's blocks may be taken to have. */
template <class U, u32 WIDEST = 16> struct integer_format {
    static constexpr u32 BYTES = U::BYTES, BLOCK_RUNS = U::WEIGHTS / 16;
    static constexpr u32 LOW_BITS = U::low(0).bits, HIGH_BITS = U::high(0).bits;
    /* A lane takes two small blocks whole. Rows are whole pairs, which are better aligned. */
    static constexpr bool PAIRED = U::WEIGHTS == 32;
    static constexpr u32 STEP = PAIRED ? 2 * BYTES : BYTES;
    static constexpr u32 BLOCK_LANES = PAIRED ? 1 : BLOCK_RUNS / 4;
    static constexpr u32 ALIGNMENT = (STEP | WIDEST) & -(STEP | WIDEST);
    /* A lane takes all the runs of a plane of bit pairs, so two lanes take 128 columns in turns. */
    static constexpr bool ALTERNATES = LOW_BITS == 2 || HIGH_BITS == 2;
    static constexpr u32 RUN_STEP = ALTERNATES ? 2 : 1;
    /* The runs that share a sum, since they share both scales. */
    static constexpr u32 SUMMED = ALTERNATES ? 1 : U::RUNS_PER_SCALE;
    static constexpr bool TOP_ALIGNED = LOW_BITS == 4 && HIGH_BITS == 2 && U::ZERO == 32;

    static FORMAT_FUNCTION u32 run_of(u32 lane, u32 j) {
        return (ALTERNATES ? lane / 2 * 8 + lane % 2 : lane * 4) + j * RUN_STEP;
    }

    u32 block; /* a shared address */
    u32 first; /* the lane's first run in the block */

    /* Run j's place, in what is the same for every lane. */
    static constexpr __device__ u32 block_of(u32 j) {
        return PAIRED ? j / 2 * BYTES : 0;
    }

    static constexpr __device__ u32 within(u32 j) {
        return j * RUN_STEP % BLOCK_RUNS;
    }

    /* In the low 16 bits, from a load that the compiler can share with its neighbours. */
    FORMAT_FUNCTION u32 half(u32 offset) const {
        if (ALIGNMENT < 4)
            return *shared_at<unsigned short>(block + offset);
        const u32 word = offset - offset % 4, start = word - word % ALIGNMENT;
        return read_sixteen<ALIGNMENT>(block, start).words[(word - start) / 4] >> offset % 4 * 8;
    }

    FORMAT_FUNCTION sixteen_bytes low_plane(u32 j) const {
        return read_sixteen<ALIGNMENT>(block + U::low(first).at - U::low(0).at,
                                       block_of(j) + U::low(within(j)).at);
    }

    FORMAT_FUNCTION sixteen_bytes high_plane(u32 j) const {
        const plane own = U::high(within(j));
        sixteen_bytes high = {};
        if (HIGH_BITS && own.shift != PACKED)
            high = read_sixteen<ALIGNMENT>(block + U::high(first).at - U::high(0).at, own.at);
        UNROLL
        for (u32 i = 0; i < 4; i++) /* the product moves a bit to each byte */
            high.words[i] = own.shift == PACKED
                                ? (half(block_of(j) + own.at) >> 4 * i & 15) * 0x00204081
                                : high.words[i] >> (U::high(first).shift - U::high(0).shift);
        return high;
    }

    /* The code goes to the top of its byte with its top bit flipped, which makes 4 * (code - 32)
     * and spares the registers that the activations' sums would take. The compiler would make
     * several instructions of each lop3, and would not share the first between two runs. */
    FORMAT_FUNCTION u32 top_aligned_codes(u32 j, u32 low, u32 high) const {
        const u32 up = 6 - U::high(within(j)).shift;
        u32 tops = high << up % 4;
        asm("lop3.b32 %0, %0, 0x88888888, 0xcccccccc, 0x28;" : "+r"(tops));
        u32 codes = U::low(within(j)).shift ? low >> 2 : low << 2;
        asm("lop3.b32 %0, %0, %1, 0x3c3c3c3c, 0xe4;" : "+r"(codes) : "r"(tops << up / 4 * 4));
        return codes;
    }

    /* How far left of their place the codes are. One plane's stay where they are in their bytes. */
    static constexpr __device__ u32 excess(u32 j) {
        return TOP_ALIGNED ? 2 : HIGH_BITS ? 0 : U::low(within(j)).shift;
    }

    FORMAT_FUNCTION u32 codes(u32 j, u32 low, u32 high) const {
        constexpr u32 LOW = ((1u << LOW_BITS) - 1) * 0x01010101u;
        constexpr u32 HIGH = ((1u << HIGH_BITS) - 1) * 0x01010101u << LOW_BITS % 8;
        const u32 shift = U::low(within(j)).shift, from = U::high(within(j)).shift % PACKED;
        if (TOP_ALIGNED)
            return top_aligned_codes(j, low, high);
        if (!HIGH_BITS)
            return low & LOW << shift;
        const u32 top = from > LOW_BITS ? high >> (from - LOW_BITS) : high << (LOW_BITS - from);
        return (low >> shift & LOW) | (top & HIGH);
    }

    /* A byte permute looks up four nibbles in each half of the table, and a third picks the half.
     */
    static FORMAT_FUNCTION u32 look_up(u32 indices, u32 halves) {
        return __byte_perm(__byte_perm(U::TABLE.x, U::TABLE.y, indices),
                           __byte_perm(U::TABLE.z, U::TABLE.w, indices), halves);
    }

    /* Those of a word's eight nibbles, which are of two runs in turn. */
    static FORMAT_FUNCTION uint2 levels(u32 word) {
        const u32 indices = word & 0x77777777, halves = (word >> 1 & 0x44444444) | 0x32103210;
        return {look_up(indices, halves), look_up(indices >> 16, halves >> 16)};
    }

    /* The same plus the zero, for a table that stays below 128 so. A nibble's top bit then makes a
     * byte permute give 0, and the two halves of the table need no third. */
    static FORMAT_FUNCTION uint2 raised_levels(u32 word) {
        auto half = [](u32 low, u32 high, u32 nibbles) {
            auto raise = [](u32 bytes) {
                return ((bytes & 0x7f7f7f7f) + U::ZERO * 0x01010101) & 0x7f7f7f7f;
            };
            asm("prmt.b32 %0, %1, %2, %0;" : "+r"(nibbles) : "r"(raise(low)), "r"(raise(high)));
            return nibbles;
        };
        auto four = [=](u32 nibbles) {
            return half(U::TABLE.x, U::TABLE.y, nibbles) +
                   half(U::TABLE.z, U::TABLE.w, nibbles ^ 0x8888);
        };
        return {four(word), four(word >> 16)};
    }

    static FORMAT_FUNCTION uint2 interleave(u32 first, u32 second) {
        return {__byte_perm(first, second, 0x5410), __byte_perm(first, second, 0x7632)};
    }

    /* Two runs' levels come out interleaved, so the activations are interleaved to match. */
    FORMAT_FUNCTION int dot_levels(u32 j, const activation_run *x, int minus_sum) const {
        constexpr bool RAISES = U::ZERO < 64;
        constexpr auto dot = RAISES ? dot_unsigned : dot_signed;
        static_assert(U::low(1).at == U::low(0).at && U::low(1).shift == 4 && SUMMED == 2);
        const sixteen_bytes low = low_plane(j);
        int sum = RAISES ? U::ZERO * minus_sum : 0;
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            const uint2 eight = RAISES ? raised_levels(low.words[i]) : levels(low.words[i]);
            sum = dot(eight.x, interleave(x[0].values[i].x, x[1].values[i].x), sum);
            sum = dot(eight.y, interleave(x[0].values[i].y, x[1].values[i].y), sum);
        }
        return sum;
    }

    /* Of (code - zero), over the runs from j that share a sum. */
    FORMAT_FUNCTION int dot_codes(u32 j, const activation_run *x, int minus_sum) const {
        if constexpr (U::TABLE.x != 0)
            return dot_levels(j, x, minus_sum);
        int total = TOP_ALIGNED ? 0 : U::ZERO * minus_sum, sum = 0;
        UNROLL
        for (u32 k = 0; k < SUMMED; k++) {
            if (!excess(j + k) && k == 0)
                sum = total, total = 0;
            const sixteen_bytes low = low_plane(j + k), high = high_plane(j + k);
            UNROLL
            for (u32 i = 0; i < 4; i++) {
                const u32 four = codes(j + k, low.words[i], high.words[i]);
                sum = TOP_ALIGNED || LOW_BITS == 8 ? dot_signed(four, x[k].values[i], sum)
                                                   : dot_unsigned(four, x[k].values[i], sum);
            }
            if (k + 1 == SUMMED || excess(j + k + 1) != excess(j + k))
                total += sum >> excess(j + k), sum = 0;
        }
        return total;
    }

    /* d and dmin. */
    FORMAT_FUNCTION float2 factors(u32 j) const {
        const u32 at = block_of(j) + U::D_AT;
        if (U::HALVES == HALVES_NONE)
            return {1, 0};
        if (U::HALVES == HALVES_EXPONENT)
            return {mxfp4_scale(*shared_at<unsigned char>(block + at)), 0};
        const float second = U::HALVES == 1 ? 0 : float_from_half(half(at + 2));
        return {float_from_half(half(at)), U::HALVES == HALVES_ADDED ? -second : second};
    }

    /* Run j's multiples of those. */
    FORMAT_FUNCTION int2 small_factors(u32 lane, u32 j) const {
        return U::template scales<ALIGNMENT>(block, first / 4 + within(j) / 4,
                                             (ALTERNATES ? lane % 2 : 0) + within(j) % 4);
    }

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        constexpr bool MINIMUMS = U::HALVES == 2 || U::HALVES == HALVES_ADDED;
        if (ALTERNATES && U::WEIGHTS == 256)
            lane = pinned(lane); /* what follows from it has no registers to wait in */
        const integer_format own = {slice + lane / BLOCK_LANES * STEP,
                                    run_of(lane % BLOCK_LANES, 0)};
        /* The compiler may drop an addition to -0, but not one to 0. */
        float total = -0.0f, weighted = -0.0f, offset = -0.0f;
        UNROLL
        for (u32 j = 0; j < 4; j += SUMMED) {
            const int minus_sum = x[j].minus_sum + (SUMMED == 2 ? x[j + 1].minus_sum : 0);
            const float2 d = own.factors(j);
            const int2 small = own.small_factors(lane, j);
            const int sum = own.dot_codes(j, x + j, minus_sum);
            /* The most is Q6_K's 16 * 32 * 32767 * 128, which just fits. A table's levels don't. */
            weighted += U::TABLE.x ? x[j].scale * small.x * sum : x[j].scale * (sum * small.x);
            offset += x[j].scale * (minus_sum * small.y);
            if (PAIRED || j + SUMMED == 4) {
                total += d.x * weighted;
                if (MINIMUMS)
                    total += d.y * offset;
                weighted = offset = -0.0f;
            }
        }
        return total;
    }
};
