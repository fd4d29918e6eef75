// Fetching a piece of a row with aligned 16-byte loads, and multiplying it by the rounded input.
// The two are apart so that other work can go between them. kernels/formats has the layouts.
#include "kernels/formats/fields.h"

#define DECLARE_TYPE(NAME, name, id, weights, bytes) const uint TYPE_##NAME = id;
GPUHAL_WEIGHT_TYPES(DECLARE_TYPE)

uvec4 weight_quad(uint source, uint index);
uint weight_word(uint source, uint index);

struct fetched {
    uvec4 quads[7];
};

uint row_bytes_of(uint type, uint columns) {
    if (type == TYPE_Q4_K)
        return columns / 256u * 144u;
    if (type == TYPE_Q6_K)
        return columns / 256u * 210u;
    return columns / 32u * (type == TYPE_Q4_0 ? 18u : 34u);
}

// Which quarter of a K block a thread's pieces are. It is the same in every turn.
#define QUARTER (MEMBER % 4u)

// Where the piece starts, or the K block that it is a quarter of.
uint piece_offset(uint type, uint piece) {
    if (type == TYPE_Q4_K || type == TYPE_Q6_K)
        return piece / 4u * row_bytes_of(type, 256u);
    return piece * row_bytes_of(type, PIECE);
}

// Each load holds a byte of the row, so none goes past the weight's last 16.
void fetch_piece(uint type, uint source, uint row_at, uint piece, inout fetched f) {
    uint at = row_at + piece_offset(type, piece);
    uint quad = at / 16u;
    if (type == TYPE_Q4_K) {
        f.quads[0] = weight_quad(source, quad);
        f.quads[1] = weight_quad(source, quad + QUARTER * 2u + 1u);
        f.quads[2] = weight_quad(source, quad + QUARTER * 2u + 2u);
    } else if (type == TYPE_Q6_K) {
        // A piece is the four runs of 16 whose high bits share their bytes.
        uint part = QUARTER / 2u;
        uint low = quad + part * 4u + QUARTER % 2u;
        uint high = quad + 8u + QUARTER;
        uint scales = at / 4u + 48u + part * 2u;
        UNROLL for (uint i = 0u; i < 4u; i++)
            f.quads[i] = weight_quad(source, low + i);
        f.quads[4] = weight_quad(source, high);
        f.quads[5] = weight_quad(source, high + 1u);
        f.quads[6] = uvec4(weight_word(source, scales), weight_word(source, scales + 1u),
                           weight_word(source, scales + 2u), weight_word(source, at / 4u + 52u));
    } else {
        UNROLL for (uint i = 0u; i < 5u; i++)
            if (i < 3u || type == TYPE_Q8_0)
                f.quads[i] = weight_quad(source, quad + i);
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

// Group `i` of a piece: 32 weights, each scale * code + offset.
float multiply_group(uint piece, uint i, uvec4 first, uvec4 second, float scale, float offset) {
    vec4 factors = quantised_factors[piece];
    int sum = dot_two_runs(first, second, piece + 2u * i * PITCH);
    return scale * factors[2u * i] * float(sum) + offset * factors[2u * i + 1u];
}

const uint NIBBLES = 0x0f0f0f0fu;

float multiply_q4_k(fetched f, uint piece) {
    // The piece's two scales and two minimums, a byte each; see k_factor.
    uvec3 packed = f.quads[0].yzw >> QUARTER % 2u * 16u;
    uint direct = bitfieldInsert(packed.x, packed.y, 16, 16);
    uint extra = bitfieldInsert(packed.z, packed.z >> 4, 16, 16);
    uint small =
        QUARTER < 2u ? direct & 0x3f3f3f3fu : (extra & NIBBLES) | (direct >> 2 & 0x30303030u);
    vec4 factors = quantised_factors[piece];
    vec2 sums = vec2(0.0f);
    UNROLL for (uint i = 0u; i < 2u; i++) {
        int product = dot_two_runs(f.quads[1] >> 4u * i & NIBBLES, f.quads[2] >> 4u * i & NIBBLES,
                                   piece + 2u * i * PITCH);
        sums.x += factors[2u * i] * float(product * int(small >> 8u * i & 63u));
        sums.y += factors[2u * i + 1u] * float(small >> (16u + 8u * i) & 63u);
    }
    vec2 d = unpackHalf2x16(f.quads[0].x);
    return d.x * sums.x - d.y * sums.y;
}

// A code goes to the top of its byte with its top bit flipped, which makes 4 * (code - 32).
float multiply_q6_k(fetched f, uint at, uint piece) {
    uvec4 lows[2] = {bytes_from(f.quads[0], f.quads[1], at),
                     bytes_from(f.quads[2], f.quads[3], at)};
    uvec4 high = bytes_from(f.quads[4], f.quads[5], at) ^ 0xaaaaaaaau;
    uvec4 tail = f.quads[6];
    bool odd = (at & 2u) != 0u;
    uvec2 scales = (odd ? skip_two_bytes(tail, 0u).xy : tail.xy) >> QUARTER % 2u * 8u;
    float sum = 0.0f;
    UNROLL for (uint i = 0u; i < 4u; i++) {
        uvec4 low = i < 2u ? lows[i % 2u] << 2 : lows[i % 2u] >> 2;
        uvec4 codes = (low & 0x3c3c3c3cu) | (high << (6u - 2u * i) & 0xc0c0c0c0u);
        uint own = (piece & ~1u) + i / 2u;
        int scale = bitfieldExtract(int(scales[i / 2u]), int(i % 2u * 16u), 8);
        int product = dot_run(codes, own + (i % 2u * 2u + QUARTER % 2u) * PITCH) >> 2;
        sum += quantised_factors[own][i % 2u * 2u] * float(scale * product);
    }
    return float_from_half(odd ? tail.w >> 16 : tail.w) * sum;
}

// Of two blocks, the first has its scale at the start of a word and the second at the end of one.
float multiply_q4_0(fetched f, uint at, uint piece) {
    uvec4 a = words_from(f.quads[0], f.quads[1], at);
    uvec4 b = words_from(f.quads[1], f.quads[2], at);
    uvec4 codes[2] = {skip_two_bytes(a, b.x),
                      uvec4(b.yzw, words_from(f.quads[2], f.quads[2], at).x)};
    vec2 d = vec2(float_from_half(a.x), float_from_half(b.x >> 16));
    float sum = 0.0f;
    UNROLL for (uint i = 0u; i < 2u; i++)
        sum += multiply_group(piece, i, codes[i] & NIBBLES, codes[i] >> 4 & NIBBLES, d[i],
                              -8.0f * d[i]);
    return sum;
}

float multiply_q8_0(fetched f, uint at, uint piece) {
    uvec4 w[5];
    UNROLL for (uint i = 0u; i < 5u; i++)
        w[i] = words_from(f.quads[i], f.quads[min(i + 1u, 4u)], at);
    return multiply_group(piece, 0u, skip_two_bytes(w[0], w[1].x), skip_two_bytes(w[1], w[2].x),
                          float_from_half(w[0].x), 0.0f) +
           multiply_group(piece, 1u, uvec4(w[2].yzw, w[3].x), uvec4(w[3].yzw, w[4].x),
                          float_from_half(w[2].x >> 16), 0.0f);
}

float multiply_piece(uint type, uint row_at, uint piece, fetched f, uint second) {
    uint at = row_at + piece_offset(type, piece);
    piece += second * (args.columns / PIECE);
    if (type == TYPE_Q4_K)
        return multiply_q4_k(f, piece);
    if (type == TYPE_Q6_K)
        return multiply_q6_k(f, at, piece);
    return type == TYPE_Q4_0 ? multiply_q4_0(f, at, piece) : multiply_q8_0(f, at, piece);
}
