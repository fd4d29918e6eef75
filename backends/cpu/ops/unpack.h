/* Each type's block for a vector of a band's rows; the layouts are drawn in kernels/formats. A type
 * has three functions, which the matvec and the tiled matmul share:
 *     codes_<name>(block, group, at)       four codes a row, from weight `at` of a group of 32
 *     factors_<name>(block, group, set)    the group's own, or with two sets those of a half
 *     common_<name>(block)                 those that hold for a whole span
 * A weight is common.scale * factors.scale * code + common.offset * factors.offset. */
#ifndef GHAL_CPU_UNPACK_H
#define GHAL_CPU_UNPACK_H

#include "codec/interleaved.h"
#include "codec/simd/lanes.h"

#include "kernels/formats/fields.h"

/* X(NAME, name, range of the codes, sets of factors a group) */
#define INTEGER_TYPES(X)               \
    X(Q4_0, q4_0, CODES_TO_15, 1)      \
    X(Q4_1, q4_1, CODES_TO_15, 1)      \
    X(Q5_0, q5_0, CODES_TO_63, 1)      \
    X(Q5_1, q5_1, CODES_TO_63, 1)      \
    X(Q8_0, q8_0, CODES_SIGNED, 1)     \
    X(Q2_K, q2_k, CODES_TO_15, 2)      \
    X(Q3_K, q3_k, CODES_TO_15, 2)      \
    X(Q4_K, q4_k, CODES_TO_15, 1)      \
    X(Q5_K, q5_k, CODES_TO_63, 1)      \
    X(Q6_K, q6_k, CODES_TO_63, 2)      \
    X(IQ4_NL, iq4_nl, CODES_SIGNED, 1) \
    X(IQ4_XS, iq4_xs, CODES_SIGNED, 1) \
    X(MXFP4, mxfp4, CODES_TO_63, 1)    \
    X(I2_S, i2_s, CODES_TO_15, 1)

typedef struct row_block {
    const uint8_t *memory;
    size_t row; /* the vector's first */
} row_block;

typedef struct factors {
    floats scale, offset;
} factors;

#define CODES(name) \
    INLINE uints codes_##name(row_block block, __attribute__((unused)) size_t group, size_t at)
#define FACTORS(name)                                                      \
    INLINE factors factors_##name(__attribute__((unused)) row_block block, \
                                  __attribute__((unused)) size_t group,    \
                                  __attribute__((unused)) size_t set)
#define COMMON(name) INLINE factors common_##name(__attribute__((unused)) row_block block)

INLINE const uint8_t *field_at(row_block block, size_t offset, size_t size) {
    return block.memory + offset * GHAL_INTERLEAVED_ROWS + block.row * size;
}

INLINE uints word_at(row_block block, size_t offset) {
    return load_words(field_at(block, offset, 4));
}

INLINE floats half_at(row_block block, size_t offset) {
    return load_halves(field_at(block, offset, 2));
}

/* A word of two halves, the second multiplied by `sign`. */
INLINE factors halves_at(row_block block, size_t offset, float sign) {
    const uints both = word_at(block, offset);
    return (factors){halves_to_floats(both), halves_to_floats(both >> 16) * sign};
}

/* Field number `index` of each element. */
INLINE uints bits(uints values, size_t width, size_t index) {
    return values >> (u32)(width * index) & ((1u << width) - 1);
}

/* Field number `index` of each byte, moved to bit `to` of that byte. */
INLINE uints byte_bits(uints values, size_t width, size_t index, size_t to) {
    const size_t from = width * index;
    return (from < to ? values << (u32)(to - from) : values >> (u32)(from - to)) &
           ((1u << width) - 1) * 0x01010101u << to;
}

INLINE factors twice(floats scale) {
    return (factors){scale, scale};
}

INLINE factors centred(floats scale, float zero_code) {
    return (factors){scale, scale * -zero_code};
}

INLINE floats ones(void) {
    return (floats){0} + 1;
}

/* Q4_0's order. */
INLINE uints nibbles(row_block block, size_t offset, size_t at) {
    return byte_bits(word_at(block, offset + at % 16), 4, at / 16, 0);
}

/* Q5_0's order: a word of fifth bits, then the nibbles. The product moves a bit to each byte. */
INLINE uints five_bits(row_block block, size_t offset, size_t at) {
    const uints fifths = bits(word_at(block, offset), 4, at / 4) * 0x02040810u & 0x10101010u;
    return nibbles(block, offset + 4, at) | fifths;
}

/* Q2_K's order. */
INLINE uints bit_pairs(row_block block, size_t offset, size_t group, size_t at, size_t to) {
    return byte_bits(word_at(block, offset + group / 4 * 32 + at), 2, group % 4, to);
}

/* Q4_K's order. */
INLINE uints k_nibbles(row_block block, size_t offset, size_t group, size_t at) {
    return byte_bits(word_at(block, offset + group / 2 * 32 + at), 4, group % 2, 0);
}

/* k_factor, from the word at `offset` and one nibble of each byte of the extra word. */
INLINE floats k_factors(row_block block, size_t offset, size_t nibble, size_t group) {
    const uints word = word_at(block, offset);
    if (group < 4)
        return to_floats(word >> (u32)(8 * group) & 63);
    const uints four = byte_bits(word_at(block, 12), 4, nibble, 0) | byte_bits(word, 2, 3, 4);
    return to_floats(bits(four, 8, group % 4));
}

/* Looks each code up among 16 signed levels, and raises it by `bias`. */
INLINE uints levels(u32 a, u32 b, u32 c, u32 d, uint8_t bias, uints codes) {
    typedef uint8_t octets __attribute__((vector_size(VECTOR_BYTES)));
    const u32 table[16] = {a, b, c, d, a, b, c, d, a, b, c, d, a, b, c, d};
    return look_up((uints)((octets)load_words(table) + bias), codes);
}

INLINE uints iq4_codes(uints codes) {
    return levels(IQ4_LEVELS_0, IQ4_LEVELS_1, IQ4_LEVELS_2, IQ4_LEVELS_3, SIGNED_BIAS, codes);
}

/* clang-format off */
CODES(q4_0) { return nibbles(block, 2, at); }
FACTORS(q4_0) { return twice(half_at(block, 0)); }
COMMON(q4_0) { return centred(ones(), 8); }

CODES(q4_1) { return nibbles(block, 4, at); }
FACTORS(q4_1) { return halves_at(block, 0, 1); }
COMMON(q4_1) { return twice(ones()); }

CODES(q5_0) { return five_bits(block, 2, at); }
FACTORS(q5_0) { return twice(half_at(block, 0)); }
COMMON(q5_0) { return centred(ones(), 16); }

CODES(q5_1) { return five_bits(block, 4, at); }
FACTORS(q5_1) { return halves_at(block, 0, 1); }
COMMON(q5_1) { return twice(ones()); }

CODES(q8_0) { return word_at(block, 2 + at) ^ SIGNED_BIAS * 0x01010101u; }
FACTORS(q8_0) { return twice(half_at(block, 0)); }
COMMON(q8_0) { return centred(ones(), SIGNED_BIAS); }

CODES(q2_k) { return bit_pairs(block, 16, group, at, 0); }
FACTORS(q2_k) {
    const uints four = word_at(block, group / 2 * 4);
    const size_t nibble = group % 2 * 4 + set * 2;
    return (factors){to_floats(bits(four, 4, nibble)), to_floats(bits(four, 4, nibble + 1))};
}
COMMON(q2_k) { return halves_at(block, 80, -1); }

CODES(q3_k) { return bit_pairs(block, 32, group, at, 0) | byte_bits(word_at(block, at), 1, group, 2); }
FACTORS(q3_k) {
    const uints four = byte_bits(word_at(block, 96 + group / 2 % 2 * 4), 4, group / 4, 0) |
                       byte_bits(word_at(block, 104), 2, group / 2, 4);
    return twice(to_floats(bits(four, 8, group % 2 * 2 + set) - 32));
}
COMMON(q3_k) { return centred(half_at(block, 108), 4); }

CODES(q4_k) { return k_nibbles(block, 16, group, at); }
FACTORS(q4_k) { return (factors){k_factors(block, 4, 0, group), k_factors(block, 8, 1, group)}; }
COMMON(q4_k) { return halves_at(block, 0, -1); }

CODES(q5_k) {
    return k_nibbles(block, 48, group, at) | byte_bits(word_at(block, 16 + at), 1, group, 4);
}
FACTORS(q5_k) { return factors_q4_k(block, group, set); }
COMMON(q5_k) { return common_q4_k(block); }

CODES(q6_k) {
    const uints low = word_at(block, group / 4 * 64 + group % 2 * 32 + at);
    return byte_bits(low, 4, group / 2 % 2, 0) | bit_pairs(block, 128, group, at, 4);
}
FACTORS(q6_k) {
    const uints raised = word_at(block, 192 + group / 2 * 4) << (u32)(24 - group % 2 * 16 - set * 8);
    return twice(to_floats((uints)((ints)raised >> 24)));
}
COMMON(q6_k) { return centred(half_at(block, 208), 32); }

CODES(iq4_nl) { return iq4_codes(nibbles(block, 2, at)); }
FACTORS(iq4_nl) { return twice(half_at(block, 0)); }
COMMON(iq4_nl) { return centred(ones(), SIGNED_BIAS); }

CODES(iq4_xs) { return iq4_codes(nibbles(block, 8 + group * 16, at)); }
FACTORS(iq4_xs) {
    const uints high = bits(word_at(block, 0), 2, 8 + group);
    return twice(to_floats((bits(word_at(block, 4), 4, group) | high << 4) - 32));
}
COMMON(iq4_xs) { return centred(halves_to_floats(word_at(block, 0)), SIGNED_BIAS); }

CODES(mxfp4) {
    return levels(FP4_LEVELS_0, FP4_LEVELS_1, FP4_LEVELS_2, FP4_LEVELS_3, 12, nibbles(block, 1, at));
}
FACTORS(mxfp4) { /* the two subnormal scales count as zero */
    const uints exponents = load_octets(field_at(block, 0, 1));
    return twice((floats)((exponents + (uints)((ints)exponents > 0)) << 23));
}
COMMON(mxfp4) { return centred(ones(), 12); }

CODES(i2_s) { return byte_bits(word_at(block, at), 2, 3 - group, 0); }
FACTORS(i2_s) { return twice(ones()); }
COMMON(i2_s) { return centred(ones(), 1); }
/* clang-format on */

/* Always a constant, so that its functions are inlined. */
typedef struct integer_type {
    gpuhal_type id;
    size_t block_bytes, block_groups;
    code_range range;
    size_t sets;
    uints (*codes)(row_block block, size_t group, size_t at);
    factors (*factors)(row_block block, size_t group, size_t set);
    factors (*common)(row_block block);
} integer_type;

INLINE size_t span_bytes(integer_type type) {
    return 8 / type.block_groups * type.block_bytes;
}

INLINE bool has_offsets(code_range range) {
    return range != CODES_SIGNED || SIGNED_BIAS != 0;
}

#endif
