/* Every quantised type's weights as small whole numbers, for the tensor cores. Four lanes share 256
 * columns of a row in shared memory, and each has four runs of 16.
 *
 * A code in the low bits of an f16 is that many times 2^-24, as it stands. So a mask makes a pair
 * of f16, and one fused multiply-add scales and centres both. The masks pair columns 0 and 2, and
 * then 1 and 3.
 *
 * A type's <name>_codes gives, for run j:
 *     weight = factors(j).x * small_factors(j).x * (code - ZERO)
 *              - factors(j).y * small_factors(j).y
 *     eight(j, half)    four pairs of codes, which stand excess(j) bits too high */
#pragma once

#include "backends/cuda/ops/few_tokens.h"
#include "backends/cuda/ops/integer_formats.cuh"

#include <type_traits>

/* What most types leave as it is. */
struct plain_codes {
    /* Two lanes take the runs of 128 columns in turns, and the odd one swaps each run's halves,
     * which puts their reads in different banks. */
    static constexpr bool ALTERNATES = false;
    static constexpr u32 ENTRIES = 0; /* of the codebook, which entry(i) gives in bytes */
    static constexpr bool ONE_FACTOR = true, MINIMUMS = false; /* one d for all 256 columns */
    static constexpr bool HAS_SIX_BIT_FACTORS = false;         /* laid out as Q4_K's */
    static constexpr float ZERO = 0;

    u32 chunk, lane, table; /* the first and the last are shared addresses */

    static constexpr __device__ u32 excess(u32) {
        return 0;
    }

    /* The order in which to multiply them, as 2 * j + half. */
    static constexpr __device__ u32 eight_of(u32 step) {
        return step;
    }

    FORMAT_FUNCTION int2 small_factors(u32) const {
        return {1, 1};
    }

    /* Word i of a field that starts at `at`, of which each lane has `size` bytes. */
    template <u32 ALIGNMENT = 2> FORMAT_FUNCTION u32 word(u32 at, u32 size, u32 i) const {
        return read_sixteen<ALIGNMENT>(chunk + lane * size, at).words[i];
    }

    FORMAT_FUNCTION u32 half(u32 at) const {
        return *shared_at<unsigned short>(chunk + at);
    }

    FORMAT_FUNCTION u32 byte(u32 at, u32 size, u32 i) const {
        return __byte_perm(word(at, size, i / 4), 0, 0x4440 + i % 4);
    }
};

FORMAT_FUNCTION uint4 pairs_of(u32 first, u32 second) {
    return {first & 0x00ff00ff, __byte_perm(first, 0, 0x4341), second & 0x00ff00ff,
            __byte_perm(second, 0, 0x4341)};
}

/* Of the bits of each byte that are in `mask`. */
FORMAT_FUNCTION uint4 pairs_of(u32 first, u32 second, u32 mask, u32 flipped = 0) {
    auto pair = [=](u32 bytes) { return (bytes ^ flipped * 0x10001) & mask * 0x10001; };
    return {pair(first), pair(first >> 8), pair(second), pair(second >> 8)};
}

/* The E2M1 values of two words' low nibbles, or high ones. Their fields go to those of an f16, so
 * the doubled levels stand 9 bits too high. */
FORMAT_FUNCTION uint4 pairs_of_fp4(u32 first, u32 second, bool high) {
    auto bytes = [=](u32 word) {
        return select_bits(0x80808080, high ? word : word << 4, high ? word >> 3 : word << 1);
    };
    const u32 a = bytes(first), b = bytes(second);
    return {a << 8 & 0x8e008e00, a & 0x8e008e00, b << 8 & 0x8e008e00, b & 0x8e008e00};
}

/* Likewise IQ4's levels, with 128 added. The first 8 are negative and the rest are not, and a
 * permute gives zero for a byte under 128 where its index has bit 3 set. */
FORMAT_FUNCTION uint4 pairs_of_iq4(u32 first, u32 second, bool high) {
    auto permute = [](u32 low, u32 high, u32 indices) {
        asm("prmt.b32 %0, %1, %2, %0;" : "+r"(indices) : "r"(low), "r"(high));
        return indices;
    };
    auto pair = [=](u32 word, u32 picks) {
        const u32 indices = __byte_perm(word, 0, picks);
        const u32 levels = 0x80808080 + permute(IQ4_LEVELS_2, IQ4_LEVELS_3, indices ^ 0x8888) -
                           permute(~IQ4_LEVELS_0 + 0x01010101, ~IQ4_LEVELS_1 + 0x01010101, indices);
        return high ? __byte_perm(levels, 0, 0x4341) : levels & 0x00ff00ff;
    };
    return {pair(first, 0x20), pair(first, 0x31), pair(second, 0x20), pair(second, 0x31)};
}

template <class U> struct unpacked_codes : plain_codes {
    typedef integer_format<U> format;
    static constexpr bool ALTERNATES = format::ALTERNATES;
    static constexpr bool ONE_FACTOR = U::WEIGHTS == 256;
    static constexpr bool MINIMUMS = U::HALVES == 2 || U::HALVES == HALVES_ADDED;
    static constexpr bool HAS_SIX_BIT_FACTORS =
        std::is_same_v<U, q4_k_unpacker> || std::is_same_v<U, q5_k_unpacker>;
    static constexpr bool IS_FP4 = U::TABLE.x == FP4_LEVELS_0, IS_IQ4 = U::TABLE.x == IQ4_LEVELS_0;
    static constexpr bool IS_SIGNED = format::LOW_BITS == 8;
    static constexpr float ZERO = IS_IQ4 || IS_SIGNED ? 128 : IS_FP4 ? 0 : U::ZERO;
    static_assert(IS_FP4 || IS_IQ4 || !U::TABLE.x, "a new table of levels needs its own pairs_of");

    FORMAT_FUNCTION format own() const {
        return {chunk + lane / format::BLOCK_LANES * format::STEP,
                format::run_of(lane % format::BLOCK_LANES, 0)};
    }

    static constexpr __device__ u32 excess(u32 j) {
        return IS_FP4 ? 9 : IS_IQ4 || format::HIGH_BITS ? 0 : format::excess(j);
    }

    /* Runs that share their bytes go together, or else registers would spill. */
    static constexpr __device__ u32 eight_of(u32 step) {
        constexpr bool SHARE_APART =
            U::WEIGHTS == 256 && U::low(format::within(0)).at == U::low(format::within(2)).at;
        return SHARE_APART ? step % 2 * 4 + step / 2 : step % 2 * 2 + step / 2 % 2 + step / 4 * 4;
    }

    FORMAT_FUNCTION float2 factors(u32 j) const {
        return own().factors(j);
    }

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return own().small_factors(lane, j - j % format::SUMMED);
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        constexpr u32 LOW = (1 << format::LOW_BITS) - 1;
        typedef integer_format<U, ALTERNATES ? 8 : 16> halved;
        const halved from = {own().block + (ALTERNATES ? (half ^ lane % 2) * 8 : 0), own().first};
        const sixteen_bytes low = from.low_plane(j), high = from.high_plane(j);
        const u32 i = ALTERNATES ? 0 : 2 * half, shift = U::low(format::within(j)).shift;
        if (IS_FP4)
            return pairs_of_fp4(low.words[i], low.words[i + 1], shift);
        if (IS_IQ4)
            return pairs_of_iq4(low.words[i], low.words[i + 1], shift);
        if (!format::HIGH_BITS)
            return pairs_of(low.words[i], low.words[i + 1], LOW << shift, IS_SIGNED ? 128 : 0);
        auto joined = [&](u32 k) {
            const u32 from = U::high(format::within(j)).shift % PACKED, to = format::LOW_BITS;
            return select_bits(LOW * 0x01010101, low.words[k] >> shift,
                               from > to ? high.words[k] >> (from - to)
                                         : high.words[k] << (to - from));
        };
        return pairs_of(joined(i), joined(i + 1), (1 << format::LOW_BITS << format::HIGH_BITS) - 1);
    }
};

#define UNPACKED_CODES(NAME, name) typedef unpacked_codes<name##_unpacker> name##_codes;
UNPACKED_TYPES(UNPACKED_CODES)

/* These have no codes, and row_halves.cuh reads them itself. */
template <u32 ID> struct float_codes : plain_codes { static constexpr bool ALTERNATES = true; };
#define FLOAT_CODES(NAME, name) typedef float_codes<ID_##NAME> name##_codes;
FEW_FLOAT_TYPES(FLOAT_CODES)
FLOAT_CODES(F8_E4M3, f8_e4m3)

/* Q2_K's codes, less one, and nothing but d to scale them. */
struct tq2_0_codes : plain_codes {
    static constexpr bool ALTERNATES = true;
    static constexpr float ZERO = 1;

    static constexpr __device__ u32 excess(u32 j) {
        return 2 * j;
    }

    FORMAT_FUNCTION float2 factors(u32) const {
        return {float_from_half(half(64))};
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const plain_codes from = {chunk + (half ^ lane % 2) * 8, lane};
        return pairs_of(from.word(0, 16, 0), from.word(0, 16, 1), 3 << 2 * j);
    }
};

/* The first 10 runs are in two planes of 16 bytes, the next 5 in one, and the last in one word. */
struct tq1_0_codes : plain_codes {
    static constexpr float ZERO = 1;

    static constexpr __device__ u32 excess(u32) {
        return 8;
    }

    FORMAT_FUNCTION float2 factors(u32) const {
        return {float_from_half(half(52))};
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 run = 4 * lane + j, i = 2 * half;
        const bool is_last = j == 3 && lane == 3;
        const sixteen_bytes bytes = read_sixteen<2>(chunk + (is_last    ? 48
                                                             : run < 10 ? j % 2 * 16
                                                                        : 32),
                                                    0);
        auto power = [&](u32 k) {
            const u32 place = is_last ? k : run < 10 ? run / 2 : run - 10;
            return __byte_perm(BYTES4(1, 3, 9, 27), 81, 0x5550 + place);
        };
        auto digits = [](u32 pair, u32 by) { return (pair * by & 0x00ff00ff) * 3 & 0x03000300; };
        const uint4 all = pairs_of(is_last ? bytes.words[0] : bytes.words[i],
                                   is_last ? bytes.words[0] : bytes.words[i + 1]);
        return {digits(all.x, power(i)), digits(all.y, power(i)), digits(all.z, power(i + 1)),
                digits(all.w, power(i + 1))};
    }
};

/* In these two, a product puts a copy of the codes where the pairs' second ones should be. */
struct q1_0_codes : plain_codes {
    static constexpr bool ONE_FACTOR = false;
    static constexpr float ZERO = 0.5f;

    FORMAT_FUNCTION float2 factors(u32) const {
        return {2 * float_from_half(half(lane / 2 * Q1_0_BYTES))};
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 bits = plain_codes{chunk + lane / 2 * 2, lane}.byte(2, 8, 2 * j + half) * 0x4001;
        return {bits & 0x10001, bits >> 1 & 0x10001, bits >> 4 & 0x10001, bits >> 5 & 0x10001};
    }
};

struct q2_0_codes : plain_codes {
    static constexpr bool ONE_FACTOR = false;
    static constexpr float ZERO = 1;

    FORMAT_FUNCTION float2 factors(u32) const {
        return {float_from_half(half(lane * Q2_0_BYTES))};
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 a = byte(2, Q2_0_BYTES, 4 * j + 2 * half) * 0x1001;
        const u32 b = byte(2, Q2_0_BYTES, 4 * j + 2 * half + 1) * 0x1001;
        return {a & 0x30003, a >> 2 & 0x30003, b & 0x30003, b >> 2 & 0x30003};
    }
};

struct nvfp4_codes : plain_codes {
    static constexpr bool ONE_FACTOR = false;

    static constexpr __device__ u32 excess(u32) {
        return 9;
    }

    FORMAT_FUNCTION float2 factors(u32 j) const {
        return {nvfp4_scale(field(word<4>(0, NVFP4_BYTES, 0), 8, j))};
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        return pairs_of_fp4(word<4>(4 + 8 * j, NVFP4_BYTES, 0), word<4>(4 + 8 * j, NVFP4_BYTES, 1),
                            half);
    }
};

/* A codebook's eight 2-bit codes as bytes of `levels`. */
FORMAT_FUNCTION uint2 widen_entry(u32 entry, u32 levels) {
    entry = (entry | entry << 8) & 0x00ff00ff;
    entry = (entry | entry << 4) & 0x0f0f0f0f;
    entry = (entry | entry << 2) & 0x33333333;
    return {__byte_perm(levels, 0, entry), __byte_perm(levels, 0, entry >> 16)};
}

/* The IQ types: d / DIVISOR, an odd small factor, and codes from a table in shared memory. */
template <u32 COUNT, u32 DIVISOR> struct table_codes : plain_codes {
    static constexpr u32 ENTRIES = COUNT;

    FORMAT_FUNCTION float2 factors(u32) const {
        return {float_from_half(half(0)) * (1.0f / DIVISOR)};
    }

    static FORMAT_FUNCTION int2 odd(u32 scale) {
        return {(int)(2 * scale + 1)};
    }

    FORMAT_FUNCTION uint4 look_up(u32 index) const {
        const uint2 bytes = *shared_at<uint2>(table + 8 * index);
        return pairs_of(bytes.x, bytes.y);
    }

    FORMAT_FUNCTION uint4 look_up(u32 first, u32 second) const {
        return pairs_of(*shared_at<u32>(table + 4 * first), *shared_at<u32>(table + 4 * second));
    }

    /* Each product moves two bits to a pair's signs. */
    static FORMAT_FUNCTION uint4 with_signs(uint4 pairs, u32 signs) {
        auto of = [=](u32 i) { return signs * (0x20008000u >> i) & 0x80008000; };
        return {pairs.x | of(0), pairs.y | of(1), pairs.z | of(4), pairs.w | of(5)};
    }

    static FORMAT_FUNCTION uint4 with_even_signs(uint4 pairs, u32 seven) {
        return with_signs(pairs, seven + __popc(seven) * 128);
    }

    /* IQ1's weights are in eighths, and 9 above their value. */
    static FORMAT_FUNCTION uint4 moved(uint4 pairs, u32 down) {
        const u32 up = 0x20002 - down * 0x20002;
        return {pairs.x | up, pairs.y | up, pairs.z | up, pairs.w | up};
    }
};

#define IQ2_ENTRY(name)                                              \
    static FORMAT_FUNCTION uint2 entry(u32 i) {                      \
        return widen_entry(codebook(name, i), BYTES4(8, 25, 43, 0)); \
    }

struct iq2_xxs_codes : table_codes<256, 8> {
    IQ2_ENTRY(iq2_xxs_codebook)

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(word(2, 16, j | 1) >> 28);
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 i = j % 2 * 2 + half;
        return with_even_signs(look_up(byte(2, 16, j / 2 * 8 + i)),
                               field(word(2, 16, j | 1), 7, i));
    }
};

struct iq2_xs_codes : table_codes<512, 8> {
    IQ2_ENTRY(iq2_xs_codebook)

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(field(half(66 + 2 * lane), 4, j));
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 bits = word(2, 16, j) >> 16 * half;
        return with_even_signs(look_up(bits & 511), bits >> 9 & 127);
    }
};

struct iq2_s_codes : table_codes<1024, 8> {
    IQ2_ENTRY(iq2_s_codebook)

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(field(half(74 + 2 * lane), 4, j));
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 second) const {
        const u32 i = 2 * j + second;
        return with_signs(look_up(byte(2, 8, i) | field(half(66 + 2 * lane), 2, i) << 8),
                          byte(34, 8, i));
    }
};

struct iq3_xxs_codes : table_codes<256, 4> {
    static FORMAT_FUNCTION u32 entry(u32 i) {
        return __byte_perm(BYTES4(4, 12, 20, 28), BYTES4(36, 44, 52, 62),
                           codebook(iq3_xxs_codebook, i));
    }

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(word(66, 8, j / 2) >> 28);
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 i = 2 * j + half;
        return with_even_signs(look_up(byte(2, 16, 2 * i), byte(2, 16, 2 * i + 1)),
                               field(word(66, 8, j / 2), 7, i % 4));
    }
};

struct iq3_s_codes : table_codes<512, 1> {
    static FORMAT_FUNCTION u32 entry(u32 i) {
        return __byte_perm(BYTES4(1, 3, 5, 7), BYTES4(9, 11, 13, 15), codebook(iq3_s_codebook, i));
    }

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(field(*shared_at<unsigned char>(chunk + 106 + lane), 4, j / 2));
    }

    /* The product moves a ninth bit to each byte, to be picked with its eight. */
    FORMAT_FUNCTION uint4 eight(u32 j, u32 second) const {
        const u32 ninths = field(half(66 + 2 * lane), 4, j) * 0x00204081 & 0x01010101;
        const u32 both = __byte_perm(word(2, 16, j), ninths, second ? 0x7362 : 0x5140);
        return with_signs(look_up(both & 0xffff, both >> 16), byte(74, 8, 2 * j + second));
    }
};

struct iq1_s_codes : table_codes<2048, 8> {
    static constexpr float ZERO = 9;

    static FORMAT_FUNCTION uint2 entry(u32 i) {
        return widen_entry(codebook(iq1_codebook, i), BYTES4(0, 8, 16, 0));
    }

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(field(half(34 + 4 * lane + j / 2 * 2), 3, 4));
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 second) const {
        const u32 i = 2 * j + second, group = half(34 + 4 * lane + j / 2 * 2);
        return moved(look_up(byte(2, 8, i) | field(group, 3, i % 4) << 8), group >> 15);
    }
};

struct iq1_m_codes : iq1_s_codes {
    FORMAT_FUNCTION float2 factors(u32) const {
        const u32 pieces =
            (word<8>(48, 0, 0) >> 12 & 0xf000f) | (word<8>(48, 0, 1) >> 4 & 0xf000f00);
        return {float_from_half(pieces | pieces >> 12) * 0.125f};
    }

    FORMAT_FUNCTION int2 small_factors(u32 j) const {
        return odd(field(half(48 + 2 * lane), 3, j));
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        const u32 i = 2 * j + half, nibble = field(word<4>(32, 4, 0), 4, i);
        return moved(look_up(field(word<8>(0, 8, j / 2), 8, i % 4) | (nibble & 7) << 8),
                     nibble >> 3);
    }
};
