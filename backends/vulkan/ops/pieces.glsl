// Fetching a piece of a row with aligned 16-byte loads, and multiplying it by the quantised input.
// The two are apart so that a gate's loads, and a second token, can go between them.
#include "backends/vulkan/ops/integer_types.h"

float scale_of(uint bits) {
    return (VARIANT & MATVEC_KEEPS_SUBNORMALS) != 0u ? unpackHalf2x16(bits).x
                                                     : float_from_half(bits);
}

#define ROW_PIECES (args.columns / PIECE)

// Which quarter of a large block a thread's pieces are. It is the same in every turn.
#define QUARTER (SUBGROUP_LANE % 4u)

// A type's unpacker. Each vector has an element for each run of the block's first piece.
struct unpacker {
    uint type, weights, bytes, zero, factors_at, low_bits, high_bits;
    uvec4 low_at, low_shift, high_shift, scales_at;
    uvec3 own; // where the thread's first run has its low plane, high plane and scales
};

// With a plane of bit pairs, a piece is that plane's four runs: every other one of 128 columns.
#define DEFINE_UNPACKER(NAME, name)                                                                \
    unpacker unpacker_##name() {                                                                   \
        const bool alternates = name##_HIGH(PLANE_BITS) == 2u;                                     \
        uvec3 own;                                                                                 \
        {                                                                                          \
            uint run = alternates ? QUARTER / 2u * 8u + QUARTER % 2u : QUARTER * 4u;               \
            own = uvec3(name##_LOW(PLANE_AT), name##_HIGH(PLANE_AT), name##_SCALES(SCALES_AT));    \
        }                                                                                          \
        const uvec4 run = uvec4(0u, 1u, 2u, 3u) * (alternates ? 2u : 1u);                          \
        return unpacker(TYPE_##NAME, WEIGHTS_##NAME, BYTES_##NAME, name##_LEVELS(LEVELS_ZERO),     \
                        name##_FACTORS(FACTORS_AT), name##_LOW(PLANE_BITS),                        \
                        name##_HIGH(PLANE_BITS), uvec4(name##_LOW(PLANE_AT)),                      \
                        uvec4(name##_LOW(PLANE_SHIFT)), uvec4(name##_HIGH(PLANE_SHIFT)),           \
                        uvec4(name##_SCALES(SCALES_AT)), own);                                     \
    }
INTEGER_TYPES(DEFINE_UNPACKER)

#define SCALE_WORD(i) window[(skipped + (i)) / 4u]
#define SIGNED_SCALE_BYTE(i) \
    uint(bitfieldExtract(int(SCALE_WORD(i)), int((skipped + (i)) % 4u * 8u), 8))
#define SCALES_OF(NAME, name) \
    if (type == TYPE_##NAME)  \
        small = ivec2(name##_SCALES(SCALES_SCALE), name##_SCALES(SCALES_MINIMUM));

// A run's scale and minimum, which start `skipped` bytes into the window.
ivec2 scales_of(uint type, uint run_high, uint run_low, uvec3 window, uint skipped) {
    ivec2 small = ivec2(0);
    INTEGER_TYPES(SCALES_OF)
    return small;
}

// A piece is two small blocks, which are fetched whole, or else a quarter of a large one. That has
// two low planes, a high one, and a quad of scales and factors. An unaligned plane takes two quads.
struct fetched {
    uvec4 quads[7];
};

#define IS_SMALL(u) (u.weights < PIECE)
#define IS_IN_LINE(u) (u.bytes % 16u == 0u)
#define SMALL_QUADS(u) ((2u * u.bytes + 12u + 15u) / 16u)
// Where the piece starts, or the block that it is a quarter of.
#define PIECE_OFFSET(u, piece) ((IS_SMALL(u) ? (piece) * 2u : (piece) / 4u) * u.bytes)

#define ROW_BYTES_CASE(NAME, name) type == TYPE_##NAME ? columns / WEIGHTS_##NAME * BYTES_##NAME:

uint row_bytes_of(uint type, uint columns) {
    return INTEGER_TYPES(ROW_BYTES_CASE) 0u;
}

// Each load holds a byte of the row, so none goes past the weight's last 16.
void fetch_small(unpacker u, uint source, uint at, inout fetched f) {
    UNROLL for (uint i = 0u; i < 5u; i++)
        if (i < SMALL_QUADS(u))
            f.quads[i] = weight_quad(source, at / 16u + i);
}

void fetch_large(unpacker u, uint source, uint at, inout fetched f) {
    uint low = at / 16u + u.own.x / 16u, apart = (u.low_at[1] - u.low_at[0]) / 16u;
    UNROLL for (uint i = 0u; i < 2u; i++) {
        if (i == 0u || !IS_IN_LINE(u)) {
            f.quads[i] = weight_quad(source, low + i);
            f.quads[2u + i] = weight_quad(source, low + apart + i);
            if (u.high_bits != 0u)
                f.quads[4u + i] = weight_quad(source, at / 16u + u.own.y / 16u + i);
        }
    }
    if (IS_IN_LINE(u)) { // the factors, and then the scales
        f.quads[6] = weight_quad(source, at / 16u + u.factors_at / 16u).yzwx;
    } else {
        uint first = at / 4u + u.own.z / 4u;
        f.quads[6] = uvec4(weight_word(source, first), weight_word(source, first + 1u),
                           weight_word(source, first + 2u),
                           weight_word(source, at / 4u + u.factors_at / 4u));
    }
}

// The four words from the one that holds byte `at % 16` of a, running on into b.
uvec4 words_from(uvec4 a, uvec4 b, uint at) {
    bvec4 two = bvec4((at & 8u) != 0u);
    uvec4 first = mix(a, uvec4(a.zw, b.xy), two);
    return mix(first, uvec4(first.yzw, two.x ? b.z : b.x), bvec4((at & 4u) != 0u));
}

uvec4 skip_two_bytes(uvec4 words, uint next) {
    return words >> 16 | uvec4(words.yzw, next) << 16;
}

// The 16 bytes from byte `at % 16`, which is even.
uvec4 bytes_from(uvec4 a, uvec4 b, uint at) {
    uvec4 words = words_from(a, b, at);
    return mix(words, skip_two_bytes(words, words_from(b, b, at).x), bvec4((at & 2u) != 0u));
}

// `bits` bits from bit `from` of each byte, moved to bit `to` of that byte.
uvec4 byte_bits(uvec4 bytes, uint bits, uint from, uint to) {
    return bytes << (to - min(from, to)) >> (from - min(from, to)) &
           ((1u << bits) - 1u) * 0x01010101u << to;
}

float multiply_small(unpacker u, fetched f, uint at, uint piece) {
    uvec4 aligned[6];
    UNROLL for (uint i = 0u; i < 6u; i++)
        aligned[i] = words_from(f.quads[min(i, SMALL_QUADS(u) - 1u)],
                                f.quads[min(i + 1u, SMALL_QUADS(u) - 1u)], at);
#define SMALL_BYTES(offset) \
    bytes_from(aligned[(offset) / 16u], aligned[(offset) / 16u + 1u], offset)
    vec4 factors = quantised_factors[piece];
    float sum = 0.0f;
    UNROLL for (uint i = 0u; i < 2u; i++) {
        uvec3 offsets = i * u.bytes + uvec3(u.low_at.xy, u.factors_at);
        int product = dot_two_runs(byte_bits(SMALL_BYTES(offsets.x), u.low_bits, u.low_shift.x, 0u),
                                   byte_bits(SMALL_BYTES(offsets.y), u.low_bits, u.low_shift.y, 0u),
                                   piece + 2u * i * PITCH);
        float codes = factors[2u * i] * float(product);
        if (u.zero != 0u)
            codes -= float(u.zero) * factors[2u * i + 1u];
        sum += scale_of(SMALL_BYTES(offsets.z).x) * codes;
    }
    return sum;
}

// For a type with one plane, in line, and a scale and a minimum for each two runs.
float multiply_with_minimums(unpacker u, fetched f, uint piece) {
    vec4 factors = quantised_factors[piece];
    vec2 sums = vec2(0.0f);
    UNROLL for (uint i = 0u; i < 2u; i++) {
        int product = dot_two_runs(byte_bits(f.quads[0], u.low_bits, u.low_shift[2u * i], 0u),
                                   byte_bits(f.quads[2], u.low_bits, u.low_shift[2u * i], 0u),
                                   piece + 2u * i * PITCH);
        ivec2 small = scales_of(u.type, QUARTER, 2u * i, f.quads[6].xyz, 0u);
        sums += vec2(factors[2u * i] * float(product * small.x),
                     factors[2u * i + 1u] * float(small.y));
    }
    return scale_of(f.quads[6].w) * sums.x - scale_of(f.quads[6].w >> 16) * sums.y;
}

// For a centred type with high bit pairs, and a scale for each run. A code goes to the top of its
// byte with its top bit flipped, which makes it signed and a power of two too large.
float multiply_centred(unpacker u, fetched f, uint at, uint piece) {
    uint spare = 8u - u.low_bits - u.high_bits;
    uvec4 lows[2] = {bytes_from(f.quads[0], f.quads[1], at),
                     bytes_from(f.quads[2], f.quads[3], at)};
    uvec4 high = bytes_from(f.quads[4], f.quads[5], at) ^ 0xaaaaaaaau;
    bool odd = (at & 2u) != 0u;
    uvec2 window = (odd ? skip_two_bytes(f.quads[6], 0u).xy : f.quads[6].xy) >> u.own.z % 4u * 8u;
    float sum = 0.0f;
    UNROLL for (uint j = 0u; j < 4u; j++) {
        uvec4 codes = byte_bits(lows[j % 2u], u.low_bits, u.low_shift[j], spare) |
                      byte_bits(high, u.high_bits, u.high_shift[j], spare + u.low_bits);
        uint own = (piece & ~1u) + j / 2u, run_low = j % 2u * 2u + QUARTER % 2u;
        int product = dot_run(codes, own + run_low * PITCH) >> spare;
        ivec2 small = scales_of(u.type, QUARTER / 2u * 2u + j / 2u, run_low, uvec3(window, 0u),
                                u.scales_at[j] - u.scales_at[0]);
        sum += quantised_factors[own][j % 2u * 2u] * float(small.x * product);
    }
    return scale_of(odd ? f.quads[6].w >> 16 : f.quads[6].w) * sum;
}

// A case for each type lets the offline compiler fold all that follows from it.
#define FETCH_CASE(NAME, name)                                          \
    if (type == TYPE_##NAME) {                                          \
        unpacker u = unpacker_##name();                                 \
        if (WEIGHTS_##NAME < PIECE)                                     \
            fetch_small(u, source, row_at + PIECE_OFFSET(u, piece), f); \
        else                                                            \
            fetch_large(u, source, row_at + PIECE_OFFSET(u, piece), f); \
    }

fetched fetch_piece(uint type, uint source, uint row_at, uint piece) {
    fetched f;
    INTEGER_TYPES(FETCH_CASE)
    return f;
}

#define MULTIPLY_CASE(NAME, name)                                 \
    if (type == TYPE_##NAME) {                                    \
        unpacker u = unpacker_##name();                           \
        uint at = row_at + PIECE_OFFSET(u, piece);                \
        if (WEIGHTS_##NAME < PIECE)                               \
            product = multiply_small(u, f, at, input_piece);      \
        else if (name##_HIGH(PLANE_BITS) == 2u)                   \
            product = multiply_centred(u, f, at, input_piece);    \
        else                                                      \
            product = multiply_with_minimums(u, f, input_piece);  \
    }

float multiply_piece(uint type, uint row_at, uint piece, fetched f, uint second) {
    uint input_piece = piece + second * (args.columns / PIECE);
    float product = 0.0f;
    INTEGER_TYPES(MULTIPLY_CASE)
    return product;
}
