/* unpack_<type>(block, run), from the data in formats/unpackers.h. */
#ifndef GPUHAL_INTEGER_MATVEC_UNPACK_H
#define GPUHAL_INTEGER_MATVEC_UNPACK_H

#include "backends/common/ops/runs.h"

FORMAT_FUNCTION u32 choose_word(bool condition, u32 a, u32 b) {
    return condition ? a : b;
}

#define CHOOSE choose_word
#include "kernels/formats/unpackers.h"

#define TYPE_FACTS(NAME, name, id, weights, bytes) \
    ID_OF_##NAME = (id), WEIGHTS_OF_##NAME = (weights), BYTES_OF_##NAME = (bytes),
enum { GPUHAL_WEIGHT_TYPES(TYPE_FACTS) };

/* A block is aligned as its size is, up to 16, and so are its fields. */
FORMAT_FUNCTION u32 half_word_at(device_bytes at, u32 block_bytes) {
    return block_bytes % 2u == 0u ? (u32)READ_AT(unsigned short, at) : (u32)at[0] | (u32)at[1] << 8;
}

FORMAT_FUNCTION u32 word_at(device_bytes at, u32 block_bytes) {
    return block_bytes % 4u == 0u
               ? READ_AT(u32, at)
               : half_word_at(at, block_bytes) | half_word_at(at + 2, block_bytes) << 16;
}

FORMAT_FUNCTION chunk chunk_at(device_bytes at, u32 block_bytes) {
    if (block_bytes % 16u == 0u)
        return aligned_chunk(at);
    chunk read;
#ifdef __HIP__ /* one load, at any address */
    __builtin_memcpy(&read, at, sizeof read);
#else
    UP_TO (i, 4u)
        read.words[i] = word_at(at + i * 4u, block_bytes);
#endif
    return read;
}

FORMAT_FUNCTION chunk plane_at(device_bytes at, u32 block_bytes, u32 shift, u32 bits) {
    chunk codes = {{0u}};
    if (bits == 0u)
        return codes;
    if (shift == PACKED) { /* the product moves a bit to each byte */
        UP_TO (i, 4u)
            codes.words[i] = (half_word_at(at, block_bytes) >> i * 4u & 15u) * 0x00204081u;
    } else {
        codes = chunk_at(at, block_bytes);
    }
    UP_TO (i, 4u)
        codes.words[i] = codes.words[i] >> shift % PACKED & ((1u << bits) - 1u) * 0x01010101u;
    return codes;
}

/* Four codes' entries in a table of 16 bytes. */
FORMAT_FUNCTION u32 levels_of(u32 codes, u32 a, u32 b, u32 c, u32 d) {
#if HAS_BUILTIN(__builtin_amdgcn_perm)
    const u32 picks = codes & 0x07070707u, upper = (codes >> 3 & 0x01010101u) * 255u;
    return (__builtin_amdgcn_perm(b, a, picks) & ~upper) |
           (__builtin_amdgcn_perm(d, c, picks) & upper);
#else
    u32 levels = 0u;
    UP_TO (i, 4u) {
        const u32 code = codes >> i * 8u;
        const bool is_odd = (code & 4u) != 0u;
        const u32 word =
            choose_word((code & 8u) != 0u, choose_word(is_odd, d, c), choose_word(is_odd, b, a));
        levels |= (word >> code % 4u * 8u & 255u) << i * 8u;
    }
    return levels;
#endif
}

FORMAT_FUNCTION weight_run join_planes(chunk low, chunk high, u32 low_bits, float scale,
                                       float offset, u32 zero, u32 a, u32 b, u32 c, u32 d) {
    weight_run made = {low, scale, a != 0u || zero == 0u ? offset : -scale * (float)zero};
    UP_TO (i, 4u) {
        const u32 codes = low.words[i] | high.words[i] << low_bits;
        made.codes.words[i] = a != 0u ? levels_of(codes, a, b, c, d) : codes;
    }
    return made;
}

FORMAT_FUNCTION float block_scale(device_bytes at, u32 block_bytes, u32 halves) {
    return halves == HALVES_NONE       ? 1.0f
           : halves == HALVES_EXPONENT ? mxfp4_scale(at[0])
                                       : float_from_half(half_word_at(at, block_bytes));
}

FORMAT_FUNCTION float run_offset(device_bytes at, u32 block_bytes, u32 halves, u32 minimum) {
    if (halves != 2u && halves != HALVES_ADDED)
        return 0.0f;
    const float offset = float_from_half(half_word_at(at + 2, block_bytes)) * int_to_float(minimum);
    return halves == HALVES_ADDED ? offset : -offset;
}

#define PLANE_OF(at, shift, bits) plane_at(block + (at), size, shift, bits)
#define ALL_LEVELS(zero, a, b, c, d) zero, a, b, c, d
#define SCALE_WORD(i) word_at(block + scales_at + (i), size)
#define SCALE_BYTE(i) ((u32)block[scales_at + (i)])
#define SIGNED_SCALE_BYTE(i) ((u32)signed_field(SCALE_BYTE(i), 8u, 0u))

#define DEFINE_UNPACKER(NAME, name)                                                             \
    FORMAT_FUNCTION weight_run unpack_##name(device_bytes block, u32 run) {                     \
        __attribute__((unused)) const u32 run_high = run / 4u, run_low = run % 4u,              \
                                          scales_at = name##_SCALES(SCALES_AT);                 \
        const u32 size = BYTES_OF_##NAME, halves = name##_FACTORS(FACTORS_HALVES);              \
        device_bytes factors = block + name##_FACTORS(FACTORS_AT);                              \
        return join_planes(name##_LOW(PLANE_OF), name##_HIGH(PLANE_OF), name##_LOW(PLANE_BITS), \
                           block_scale(factors, size, halves) *                                 \
                               int_to_float(name##_SCALES(SCALES_SCALE)),                       \
                           run_offset(factors, size, halves, name##_SCALES(SCALES_MINIMUM)),    \
                           name##_LEVELS(ALL_LEVELS));                                          \
    }
UNPACKED_TYPES(DEFINE_UNPACKER)

#endif
