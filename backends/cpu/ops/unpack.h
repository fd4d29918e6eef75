/* The formats' unpackers, for a vector of interleaved rows. The matvec and the tiled matmul share
 * three steps:
 *     unpack_codes(block, group, at)      four codes a row, from weight `at` of a group of 32
 *     unpack_factors(block, group, set)   the group's own, or with two sets those of a half
 *     unpack_common(block)                those that hold for a whole span
 * A weight is common.scale * factors.scale * code + common.offset * factors.offset. */
#ifndef GHAL_CPU_UNPACK_H
#define GHAL_CPU_UNPACK_H

#include <gpuhal/type_list.h>

#include "codec/interleaved.h"
#include "codec/simd/lanes.h"
#include "kernels/formats/unpackers.h"

typedef struct row_block {
    const uint8_t *memory;
    size_t row; /* the vector's first */
} row_block;

typedef struct factors {
    floats scale, offset;
} factors;

typedef struct plane {
    u32 at, shift, bits;
} plane;

/* Always a constant, so that its functions are inlined. */
typedef struct integer_type {
    gpuhal_type id;
    size_t block_bytes, block_groups;
    code_range range;
    size_t sets;
    u32 zero, table[4];
    u32 factors_at, halves;
    plane (*low)(u32 run), (*high)(u32 run);
    factors (*scales)(row_block block, u32 run);
} integer_type;

INLINE const uint8_t *field_at(row_block block, size_t offset, size_t size) {
    return block.memory + offset * GHAL_INTERLEAVED_ROWS + block.row * size;
}

/* Each row's word that holds the byte at `offset`, shifted to start there. */
INLINE uints bytes_at(row_block block, size_t offset, gpuhal_type id, size_t block_bytes) {
    const u32 within = (u32)(offset - ghal_first_word_at(id, block_bytes)) % 4;
    return load_words(field_at(block, offset - within, 4)) >> 8 * within;
}

/* `bits` bits from bit `from` of each byte, moved to bit `to` of that byte. */
INLINE uints byte_bits(uints values, u32 bits, u32 from, u32 to) {
    return (from < to ? values << (to - from) : values >> (from - to)) &
           ((1u << bits) - 1) * 0x01010101u << to;
}

INLINE bool has_offsets(code_range range) {
    return range != CODES_SIGNED || SIGNED_BIAS != 0;
}

/* What the codes that are multiplied have to be lowered by. */
INLINE u32 bias_of(integer_type type) {
    return type.range == CODES_SIGNED ? SIGNED_BIAS : type.zero;
}

INLINE uints look_up_levels(uints codes, integer_type type) {
    typedef uint8_t octets __attribute__((vector_size(VECTOR_BYTES)));
    const u32 a = type.table[0], b = type.table[1], c = type.table[2], d = type.table[3];
    const u32 table[16] = {a, b, c, d, a, b, c, d, a, b, c, d, a, b, c, d};
    return look_up((uints)((octets)load_words(table) + (uint8_t)bias_of(type)), codes);
}

INLINE uints unpack_codes(row_block block, size_t group, size_t at, integer_type type) {
    const u32 run = (u32)(2 * group + at / 16), column = at % 16;
    const plane low = type.low(run), high = type.high(run);
    uints codes = load_words(field_at(block, low.at + column, 4));
    if (low.bits == 8)
        return codes ^ SIGNED_BIAS * 0x01010101u;
    codes = byte_bits(codes, low.bits, low.shift, 0);
    if (high.shift == PACKED) { /* the product moves a bit to each byte */
        const uints four = bytes_at(block, high.at, type.id, type.block_bytes) >> column & 15;
        codes |= four * (0x00204081u << low.bits) & 0x01010101u << low.bits;
    } else if (high.bits) {
        const uints word = load_words(field_at(block, high.at + column, 4));
        codes |= byte_bits(word, high.bits, high.shift, low.bits);
    }
    return type.table[0] ? look_up_levels(codes, type) : codes;
}

INLINE floats ones(void) {
    return (floats){0} + 1;
}

/* d, and what the offsets are to be multiplied by, apart from its sign and the bias. */
INLINE factors block_factors(row_block block, integer_type type) {
    floats d = ones();
    if (type.halves == HALVES_EXPONENT) { /* the two subnormal scales count as zero */
        const uints exponents = load_octets(field_at(block, type.factors_at, 1));
        d = (floats)((exponents + (uints)((ints)exponents > 0)) << 23);
    } else if (type.halves != HALVES_NONE && type.block_bytes % 4) {
        d = load_halves(field_at(block, type.factors_at, 2));
    } else if (type.halves != HALVES_NONE) {
        const uints both = load_words(field_at(block, type.factors_at, 4));
        d = halves_to_floats(both);
        if (type.halves != 1)
            return (factors){d, halves_to_floats(both >> 16)};
    }
    return (factors){d, d};
}

INLINE bool has_minimums(integer_type type) {
    return type.halves == 2 || type.halves == HALVES_ADDED;
}

/* A block that is a whole span has its own factors in common. A smaller one has no others. */
INLINE factors unpack_factors(row_block block, size_t group, size_t set, integer_type type) {
    if (type.block_groups < 8)
        return block_factors(block, type);
    const factors small = type.scales(block, (u32)(2 * group + set));
    return (factors){small.scale, has_minimums(type) ? small.offset : small.scale};
}

INLINE factors unpack_common(row_block block, integer_type type) {
    const factors own =
        type.block_groups < 8 ? (factors){ones(), ones()} : block_factors(block, type);
    const float sign = type.halves == HALVES_ADDED ? 1 : -1;
    return (factors){own.scale, own.offset * (has_minimums(type) ? sign : -(float)bias_of(type))};
}

INLINE code_range range_of(u32 bits, u32 zero, u32 table) {
    const u32 largest = table ? 2 * zero : (1u << bits) - 1;
    return largest <= 15 ? CODES_TO_15 : largest <= 63 ? CODES_TO_63 : CODES_SIGNED;
}

INLINE size_t span_bytes(integer_type type) {
    return 8 / type.block_groups * type.block_bytes;
}

#define BLOCK_SIZES(NAME, name, id, weights, bytes) \
    NAME##_BYTES = (bytes), NAME##_GROUPS = (weights) / 32,
enum { GPUHAL_WEIGHT_TYPES(BLOCK_SIZES) };

#define SCALE_WORD(i) bytes_at(block, at + (i), id, bytes)
#define SCALE_BYTE(i) (SCALE_WORD(i) & 255u)
#define SIGNED_SCALE_BYTE(i) ((uints)((ints)(SCALE_WORD(i) << 24) >> 24))
#define AS_PLANE(at, shift, bits) \
    (plane) {                     \
        at, shift, bits           \
    }
#define UNUSED __attribute__((unused))

/* Defines type_<name>(). */
#define DEFINE_INTEGER_TYPE(NAME, name)                                                           \
    INLINE plane low_##name(u32 run) {                                                            \
        return name##_LOW(AS_PLANE);                                                              \
    }                                                                                             \
    INLINE plane high_##name(UNUSED u32 run) {                                                    \
        return name##_HIGH(AS_PLANE);                                                             \
    }                                                                                             \
    INLINE factors scales_##name(UNUSED row_block block, UNUSED u32 run) {                        \
        UNUSED const u32 run_high = run / 4, run_low = run % 4;                                   \
        UNUSED const gpuhal_type id = GPUHAL_TYPE_##NAME;                                         \
        UNUSED const size_t at = name##_SCALES(SCALES_AT), bytes = NAME##_BYTES;                  \
        return (factors){to_floats((uints){0} + name##_SCALES(SCALES_SCALE)),                     \
                         to_floats((uints){0} + name##_SCALES(SCALES_MINIMUM))};                  \
    }                                                                                             \
    INLINE integer_type type_##name(void) {                                                       \
        integer_type type = {GPUHAL_TYPE_##NAME,                                                  \
                             NAME##_BYTES,                                                        \
                             NAME##_GROUPS,                                                       \
                             .sets = 2 / name##_SCALES(SCALES_RUNS),                              \
                             .zero = name##_LEVELS(LEVELS_ZERO),                                  \
                             .table = {name##_LEVELS(LEVELS_TABLE)},                              \
                             .factors_at = name##_FACTORS(FACTORS_AT),                            \
                             .halves = name##_FACTORS(FACTORS_HALVES),                            \
                             .low = low_##name,                                                   \
                             .high = high_##name,                                                 \
                             .scales = scales_##name};                                            \
        type.range =                                                                              \
            range_of(name##_LOW(PLANE_BITS) + name##_HIGH(PLANE_BITS), type.zero, type.table[0]); \
        return type;                                                                              \
    }
UNPACKED_TYPES(DEFINE_INTEGER_TYPE)

#endif
