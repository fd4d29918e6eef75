/* A warp's 16 rows of weights, from a chunk in shared memory to the tensor cores' registers. Each
 * quad of lanes has two rows, 8 apart. A kind of tile has
 *     begin(rows, steps)     for each chunk: the addresses of the two rows, and the steps left
 *     load(step)             for each step of the chunk
 *     unpack(step, words)    for the step's four products, once the last step's are done
 * A quad's lanes take 2, 4 or 8 neighbouring columns in turns, and the input is packed to match. */
#pragma once

#include "backends/cuda/ops/decoders.cuh"
#include "backends/cuda/ops/halves.cuh"
#include "backends/cuda/ops/tile_products.cuh"
#include "backends/cuda/ops/unpackers.cuh"

/* F16, BF16 and F32 need no unpacking. The tensor cores drop the low bits of F32.
 * Hopper's read them in place instead. */
struct float_tile {
    static constexpr bool UNROLLS = false;
    u32 line;

    FORMAT_FUNCTION void load(u32) {
    }

    FORMAT_FUNCTION void begin(const u32 (&rows)[2], u32) {
        const u32 lane = threadIdx.x % 32;
        line = rows[0] + (lane % 16 - lane / 4) * MATMUL_LINE + (lane / 16 ^ lane % 8) * 16;
    }

    FORMAT_FUNCTION void unpack(u32, u32 (&words)[4][4]) const {
        UNROLL
        for (u32 k = 0; k < 4; k++)
            load_blocks(words[k], line ^ k * 32);
    }
};

/* Any type, through its decoder. */
template <class Decoder> struct decoded_tile {
    static constexpr bool UNROLLS = Decoder::ID == ID_TQ1_0; /* which branches on the column */
    static constexpr u32 LANE_PAIRS = 4;
    u32 rows[2];

    FORMAT_FUNCTION void begin(const u32 (&chunk)[2], u32) {
        for (u32 r = 0; r < 2; r++)
            rows[r] = chunk[r] - shared_address(dynamic_memory);
    }

    FORMAT_FUNCTION void load(u32) {
    }

    FORMAT_FUNCTION void unpack(u32 step, u32 (&words)[4][4]) const {
        UNROLL
        for (u32 part = 0; part < 4; part++) {
            const u32 half = part / 2, r = part % 2;
            float values[8];
            Decoder::decode(dynamic_memory + rows[r], step * 64 + half * 32, threadIdx.x % 4 * 8,
                            values);
            UNROLL
            for (u32 i = 0; i < 4; i++)
                words[half * 2 + i / 2][i % 2 * 2 + r] = pack_f16(values[2 * i], values[2 * i + 1]);
        }
    }
};

/* A type with an unpacker, in pairs of f16 throughout. A lane has one word of each run of a step.
 * It works out the factors of one step of the chunk, which its quad then borrows.
 * A factor is a whole multiple of an f16, so one that is subnormal is exact. MXFP4's have more
 * range than that, and are taken relative to the largest in the row so far. */
template <class U> struct unpacked_tile {
    static constexpr bool UNROLLS = true;
    static constexpr u32 LANE_PAIRS = 2;
    static constexpr bool IS_FP4 = U::HALVES == HALVES_EXPONENT;
    static constexpr bool HAS_MINIMUMS = U::HALVES == 2 || U::HALVES == HALVES_ADDED;
    static constexpr u32 LOW_BITS = U::low(0).bits, HIGH_BITS = U::high(0).bits;
    static constexpr u32 STEPS = TILE_CHUNK(U::WEIGHTS, U::BYTES) / 64;
    static constexpr u32 BLOCK_RUNS = U::WEIGHTS / 16;
    /* Rows are whole pairs of small blocks, which are better aligned than one. */
    static constexpr u32 STRIDE = BLOCK_RUNS == 2 ? 2 * U::BYTES : U::BYTES;
    static constexpr u32 STRIDE_STEPS = (BLOCK_RUNS + 3) / 4;
    static constexpr u32 ALIGNMENT = (STRIDE | 16) & -(STRIDE | 16);
    static constexpr u32 FACTORS = 4 / U::RUNS_PER_SCALE * (1 + HAS_MINIMUMS);
    /* Codes with a minimum are centred too, so that the factors' rounding counts for less. */
    static constexpr u32 ZERO = LOW_BITS == 8 || U::TABLE.x ? 128
                                : HAS_MINIMUMS              ? 1 << (LOW_BITS + HIGH_BITS - 1)
                                                            : U::ZERO;

    struct row {
        u32 chunk, exponent;
        u32 own_factors[FACTORS / 2], factors[FACTORS / 2];
        u32 low[4], high[4];
    } rows[2];

    static constexpr __device__ u32 block_of(u32 run) {
        return run / BLOCK_RUNS * U::BYTES;
    }

    static FORMAT_FUNCTION float half_at(u32 address) {
        return float_from_half(*shared_at<unsigned short>(address));
    }

    static FORMAT_FUNCTION void find_fp4_factors(row &own, u32 block, bool is_there) {
        const u32 first = *shared_at<unsigned char>(block + U::D_AT);
        const u32 second = *shared_at<unsigned char>(block + U::D_AT + U::BYTES);
        own.exponent =
            max(own.exponent, warp_reduce<4>(is_there ? max(first, second) : 0, larger_index()));
        own.own_factors[0] = (30 - min(own.exponent - first, 30u)) << 10 |
                             (30 - min(own.exponent - second, 30u)) << 26;
    }

    static FORMAT_FUNCTION void find_factors(row &own, u32 block, u32 step) {
        float factors[FACTORS];
        UNROLL
        for (u32 run = 0; run < 4; run += U::RUNS_PER_SCALE) {
            const u32 at = block + block_of(run) + U::D_AT;
            const int2 small = U::template scales<ALIGNMENT>(block, step, run % BLOCK_RUNS);
            float *to = factors + run * FACTORS / 4;
            to[0] = (U::HALVES == HALVES_NONE ? 1 : half_at(at)) * small.x;
            if (HAS_MINIMUMS)
                to[1] = to[0] * ZERO + (U::HALVES == 2 ? -1 : 1) * half_at(at + 2) * small.y;
        }
        UNROLL
        for (u32 i = 0; i < FACTORS / 2; i++)
            own.own_factors[i] = pack_f16(factors[2 * i], factors[2 * i + 1]);
    }

    FORMAT_FUNCTION void begin(const u32 (&chunk)[2], u32 steps) {
        const u32 step = threadIdx.x % STEPS;
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            const u32 block = chunk[r] + step / STRIDE_STEPS * STRIDE;
            rows[r].chunk = chunk[r] + threadIdx.x % 4 * 4;
            if constexpr (IS_FP4)
                find_fp4_factors(rows[r], block, step < steps);
            else
                find_factors(rows[r], block, step % STRIDE_STEPS);
        }
    }

    /* The word at a constant `offset` from `base`. The sums are of addresses, since nvcc 13.0 never
     * finishes with one pointer and many indices. */
    static FORMAT_FUNCTION u32 word_at(u32 base, u32 offset) {
        const u32 start = base + offset % 4, lead = ALIGNMENT < 4 ? start : offset % 4;
        const u32 at = (ALIGNMENT < 4 ? start & ~3u : base) + offset / 4 * 4;
        const u32 word = *shared_at<u32>(at);
        return ALIGNMENT < 4 || lead ? __funnelshift_r(word, *shared_at<u32>(at + 4), lead * 8)
                                     : word;
    }

    static constexpr __device__ u32 low_at(u32 run) {
        return block_of(run) + U::low(run % BLOCK_RUNS).at;
    }

    static constexpr __device__ u32 high_at(u32 run) {
        return block_of(run) + U::high(run % BLOCK_RUNS).at;
    }

    /* A word that the step before had is kept. */
    FORMAT_FUNCTION void load(u32 step) {
        const u32 lane = threadIdx.x % 4;
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            row &own = rows[r];
            UNROLL
            for (u32 i = 0; i < 4; i++) {
                const u32 run = step * 4 + i;
                if (!step || low_at(run) != low_at(run - 4))
                    own.low[i] = word_at(own.chunk, low_at(run));
                if (U::high(0).shift == PACKED) /* the product moves a bit to each byte */
                    own.high[i] =
                        (*shared_at<unsigned short>(own.chunk - lane * 4 + high_at(run)) >>
                             lane * 4 &
                         15) *
                        0x00204081;
                else if (HIGH_BITS && (!step || high_at(run) != high_at(run - 4)))
                    own.high[i] = word_at(own.chunk, high_at(run));
            }
            UNROLL
            for (u32 i = 0; i < FACTORS / 2; i++)
                own.factors[i] = __shfl_sync(WHOLE_WARP, own.own_factors[i], step, 4);
        }
    }

    static FORMAT_FUNCTION u32 look_up(u32 indices, u32 halves) {
        const uint4 table = {U::TABLE.x, U::TABLE.y, U::TABLE.z, U::TABLE.w};
        return __byte_perm(__byte_perm(table.x ^ 0x80808080, table.y ^ 0x80808080, indices),
                           __byte_perm(table.z ^ 0x80808080, table.w ^ 0x80808080, indices),
                           halves);
    }

    /* Of the lane's four codes, less their zero. A byte under 0x64 is the f16 1024 + byte, and a
     * smaller exponent spares a shift. E2M1's fields, moved into an f16's, give 2^-14 of it. */
    static FORMAT_FUNCTION u32 pair_of(const row &own, u32 run, u32 pair) {
        constexpr u32 LOW = ((1u << LOW_BITS) - 1) * 0x01010101u;
        constexpr u32 HIGH = ((1u << HIGH_BITS) - 1) * 0x01010101u << LOW_BITS % 8;
        const u32 low = own.low[run % 4], shift = U::low(run % BLOCK_RUNS).shift;
        u32 bytes = LOW_BITS == 8 ? low ^ 0x80808080 : low & LOW << shift;
        u32 excess = shift, picks = 0x0504 + pair * 0x0202;
        if (IS_FP4) {
            const u32 top = low << (4 - shift);
            return __byte_perm(select_bits(0x80808080, top, top >> 3 & 0x0e0e0e0e), 0,
                               0x1404 + pair * 0x2020);
        } else if (U::TABLE.x) { /* of two runs in turn */
            bytes = look_up((low & 0x77777777) >> pair * 16,
                            ((low >> 1 & 0x44444444) | 0x32103210) >> pair * 16);
            excess = 0, picks = 0x0604 + shift / 4 * 0x0101;
        } else if (HIGH_BITS) {
            const u32 high = own.high[run % 4], from = U::high(run % BLOCK_RUNS).shift % PACKED;
            const u32 top = from > LOW_BITS ? high >> (from - LOW_BITS) : high << (LOW_BITS - from);
            bytes = select_bits(LOW, low >> shift, top & HIGH);
            excess = 0;
        }
        const u32 exponent = 0x64 - 4 * excess;
        u32 bits = __byte_perm(0x4c545c64, bytes, picks + excess / 2 * 0x1010);
        asm("sub.f16x2 %0, %0, %1;" : "+r"(bits) : "r"((exponent << 8 | ZERO << excess) * 0x10001));
        return bits;
    }

    static FORMAT_FUNCTION u32 factor(const row &own, u32 index) {
        unsigned short halves[2];
        u32 both;
        asm("mov.b32 {%0, %1}, %2;"
            : "=h"(halves[0]), "=h"(halves[1])
            : "r"(own.factors[index / 2]));
        asm("mov.b32 %0, {%1, %1};" : "=r"(both) : "h"(halves[index % 2]));
        return both;
    }

    FORMAT_FUNCTION void unpack(u32 step, u32 (&words)[4][4]) const {
        UNROLL
        for (u32 i = 0; i < 16; i++) {
            const row &own = rows[i % 2];
            const u32 run = i / 4, at = run / U::RUNS_PER_SCALE * (1 + HAS_MINIMUMS);
            asm("fma.rn.f16x2 %0, %1, %2, %3;"
                : "=r"(words[i / 4][i % 4])
                : "r"(pair_of(own, step * 4 + run, i / 2 % 2)), "r"(factor(own, at)),
                  "r"(HAS_MINIMUMS ? factor(own, at + 1) : 0x80008000));
        }
    }
};

template <class Decoder> struct tile_for { typedef decoded_tile<Decoder> type; };
#define FLOAT_TILE(name) \
    template <> struct tile_for<name##_decoder> { typedef float_tile type; };
#define UNPACKED_TILE(NAME, name) \
    template <> struct tile_for<name##_decoder> { typedef unpacked_tile<name##_unpacker> type; };
FLOAT_TILE(f32)
FLOAT_TILE(f16)
FLOAT_TILE(bf16)
UNPACKED_TYPES(UNPACKED_TILE)
