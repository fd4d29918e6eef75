// What pieces.glsl does, for MXFP4. A block starts at any byte, but a piece of two starts at an
// even one, and lining up both together takes fewer steps.
#include "backends/vulkan/ops/fp4.glsl"

#define ROW_PIECES (args.columns / PIECE)
const uint PIECE_BYTES = 2u * BYTES_MXFP4;

struct fetched {
    uvec4 quads[3];
};

uint row_bytes_of(uint type, uint columns) {
    return columns / PIECE * PIECE_BYTES;
}

fetched fetch_piece(uint type, uint source, uint row_at, uint piece) {
    fetched f;
    UNROLL for (uint i = 0u; i < 3u; i++)
        f.quads[i] = weight_quad(source, (row_at + piece * PIECE_BYTES) / 16u + i);
    return f;
}

float multiply_block(uint exponent, uvec4 nibbles, uint place, vec2 factors) {
    uvec4 codes[2] = fp4_codes(nibbles);
    float levels = factors.x * float(dot_two_runs(codes[0], codes[1], place)) -
                   float(FP4_ZERO) * factors.y;
    return fp4_block_scale(exponent) * levels;
}

float multiply_piece(uint type, uint row_at, uint piece, fetched f, uint second) {
    uint at = row_at + piece * PIECE_BYTES, words[12];
    UNROLL for (uint i = 0u; i < 12u; i++)
        words[i] = f.quads[i / 4u][i % 4u];
    UNROLL for (uint i = 0u; i < 10u; i++)
        words[i] = mix(words[i], words[i + 2u], (at & 8u) != 0u);
    UNROLL for (uint i = 0u; i < 9u; i++)
        words[i] = mix(words[i], words[i + 1u], (at & 4u) != 0u);
    bool late = (at & 2u) != 0u;
    uint shift = late ? 24u : 8u, raise = late ? 1u << 8 : 1u << 24;
    uvec4 nibbles[2];
    UNROLL for (uint i = 0u; i < 4u; i++) {
        nibbles[0][i] = (words[i] >> shift) + words[i + 1u] * raise;
        nibbles[1][i] = mix(words[i + 4u] >> 16 | words[i + 5u] << 16, words[i + 5u], late);
    }
    piece += second * ROW_PIECES;
    vec4 factors = quantised_factors[piece];
    return multiply_block(words[0] >> shift - 8u, nibbles[0], piece, factors.xy) +
           multiply_block(words[4] >> shift, nibbles[1], piece + 2u * PITCH, factors.zw);
}
