// A unit of any type that has an unpacker: fetching it with aligned loads, and later making its two
// runs into codes and factors. TYPE is a constant of the pipeline, so the driver folds each choice.
// The includer defines it, and weight_quad and weight_word.
#include "backends/vulkan/ops/fp4.glsl"
#include "kernels/formats/unpackers.h"

#define OF_TYPE(NAME, value) \
    if (TYPE == TYPE_##NAME) \
        return value;
#define BLOCK_CASE(NAME, name) OF_TYPE(NAME, uvec2(WEIGHTS_##NAME, BYTES_##NAME))
#define LOW_CASE(NAME, name) OF_TYPE(NAME, name##_LOW(uvec3))
#define HIGH_CASE(NAME, name) OF_TYPE(NAME, name##_HIGH(uvec3))
#define ZERO_CASE(NAME, name) OF_TYPE(NAME, name##_LEVELS(LEVELS_ZERO))
#define TABLE_CASE(NAME, name) OF_TYPE(NAME, uvec4(name##_LEVELS(LEVELS_TABLE)))
#define PLACE_CASE(NAME, name) \
    OF_TYPE(NAME, uvec2(name##_SCALES(SCALES_AT), name##_SCALES(SCALES_RUNS)))
#define FACTORS_CASE(NAME, name) OF_TYPE(NAME, name##_FACTORS(uvec2))
#define SMALL_CASE(NAME, name) \
    OF_TYPE(NAME, ivec2(name##_SCALES(SCALES_SCALE), name##_SCALES(SCALES_MINIMUM)))
#define BY_TYPE(type, function, CASE) \
    type function {                   \
        UNPACKED_TYPES(CASE)          \
        return type(1u);              \
    }

#define SCALE_WORD(i) window[(i) / 4u]
#define SCALE_BYTE(i) bitfieldExtract(SCALE_WORD(i), int((i) % 4u * 8u), 8)
#define SIGNED_SCALE_BYTE(i) uint(bitfieldExtract(int(SCALE_WORD(i)), int((i) % 4u * 8u), 8))

// Each gives the arguments that unpackers.h lists.
BY_TYPE(uvec2, block_size(), BLOCK_CASE) // in weights, and in bytes
BY_TYPE(uvec3, low_plane(uint run), LOW_CASE)
BY_TYPE(uvec3, high_plane(uint run), HIGH_CASE)
BY_TYPE(uint, levels_zero(), ZERO_CASE)
BY_TYPE(uvec4, levels_table(), TABLE_CASE)
BY_TYPE(uvec2, scales_place(uint run), PLACE_CASE)
BY_TYPE(uvec2, factors_form(), FACTORS_CASE)
BY_TYPE(ivec2, small_integers(uint run, uint run_high, uint run_low, uvec4 window), SMALL_CASE)

// What holds for all of the type's units.
struct unit_form {
    uint weights, bytes;
    uint zero, largest_code; // codes are unsigned bytes, so signed ones have 128 added
    uint low_bits, high_bits;
    uint low_alignment, high_alignment;
    uint factors_at, halves;
    bool has_two_lows;   // the runs have 16 bytes each, rather than the same
    bool has_packed_high;
    bool is_fp4, has_table, has_minimums, has_two_scales;
    bool has_header; // the factors and scales are one aligned quad
};

unit_form form_of_type() {
    uvec2 block = block_size(), factors = factors_form(), scales = scales_place(0u);
    uvec3 low = low_plane(0u), high = high_plane(0u);
    bool is_fp4 = levels_table() == uvec4(mxfp4_LEVELS(LEVELS_TABLE));
    bool has_table = levels_table() != uvec4(0u) && !is_fp4, is_signed = has_table || low.z == 8u;
    uvec2 range = is_fp4      ? uvec2(FP4_ZERO, FP4_LARGEST_CODE)
                  : is_signed ? uvec2(128u, 255u)
                              : uvec2(levels_zero(), (1u << low.z + high.z) - 1u);
    uvec2 starts = uvec2(low.x, high.x) | block.y | 16u, alignments = starts & -starts;
    return unit_form(block.x, block.y, range.x, range.y, low.z, high.z, alignments.x, alignments.y,
                     factors.x, factors.y, low_plane(1u).x != low.x, high.y == PACKED, is_fp4,
                     has_table, factors.y == 2u || factors.y == HALVES_ADDED, scales.y == 1u,
                     block.y % 16u == 0u && factors.x == 0u && scales == uvec2(4u, 2u));
}

unit_form form;
shared uint levels[16]; // each has a bank to itself, so a look-up takes one turn

// Call it first, with a barrier before any unit is unpacked.
void prepare_units() {
    form = form_of_type();
    if (form.has_table && THREAD < 16u)
        levels[THREAD] = (levels_table()[THREAD / 4u] >> THREAD % 4u * 8u & 255u) ^ 128u;
}

// The loads that a type has no use for are compiled away.
struct fetched_unit {
    uvec4 low[3], high[3], scales;
    uint factors;
};

// Each load holds a byte of the plane, so none goes past the weight's last 16.
uvec4[3] fetch_plane(uint source, uint at, bool is_double, uint alignment) {
    uint last =
        alignment == 16u ? at / 16u + uint(is_double) : (at + (is_double ? 31u : 15u)) / 16u;
    uvec4 first = weight_quad(source, at / 16u);
    uvec4 second = weight_quad(source, is_double ? at / 16u + 1u : last);
    return uvec4[3](first, second,
                    is_double && alignment != 16u ? weight_quad(source, last) : second);
}

uvec4 fetch_window(uint source, uint at, uint block) {
    uvec4 indices = min(at + uvec4(0u, 4u, 8u, 12u), block + form.bytes - 1u) / 4u;
    return uvec4(weight_word(source, indices.x), weight_word(source, indices.y),
                 weight_word(source, indices.z), weight_word(source, indices.w));
}

fetched_unit fetch_codes(uint source, uint row_at, uint column) {
    uint block = row_at + column / form.weights * form.bytes;
    uint run = column % form.weights / UNIT * 2u;
    fetched_unit f;
    f.low = fetch_plane(source, block + low_plane(run).x, form.has_two_lows, form.low_alignment);
    f.high = f.low;
    if (form.has_packed_high)
        f.high[0] = fetch_window(source, block + high_plane(run).x, block);
    else if (form.high_bits != 0u)
        f.high = fetch_plane(source, block + high_plane(run).x, true, form.high_alignment);
    if (form.has_header) {
        f.scales = weight_quad(source, block / 16u).yzwx;
        f.factors = f.scales.w;
    } else {
        f.scales = fetch_window(source, block + scales_place(run).x, block);
        f.factors = weight_word(source, (block + form.factors_at) / 4u);
    }
    return f;
}

// The 32 bytes from byte `at % 16` of three quads.
uvec4[2] align_plane(uvec4 quads[3], uint at, uint alignment) {
    uvec4 a = quads[0], b = quads[1], c = quads[2];
#define SKIP(bytes, new_a, new_b, new_c)           \
    if (alignment <= bytes) {                      \
        bvec4 skips = bvec4((at & bytes) != 0u);   \
        a = mix(a, new_a, skips);                  \
        b = mix(b, new_b, skips);                  \
        c = mix(c, new_c, skips);                  \
    }
#define FUNNEL(words, next, bits) (words >> bits | uvec4(words.yzw, next.x) << 32 - bits)
    SKIP(8u, uvec4(a.zw, b.xy), uvec4(b.zw, c.xy), c.zwzw)
    SKIP(4u, uvec4(a.yzw, b.x), uvec4(b.yzw, c.x), c.yzww)
    if (alignment > 2u)
        return uvec4[2](a, b);
    // A product shifts the next word up, since it can shift it right out.
    uint shift = at % 4u * 8u, raise = (0x80000000u >> shift) * 2u;
    return uvec4[2]((a >> shift) + uvec4(a.yzw, b.x) * raise,
                    (b >> shift) + uvec4(b.yzw, c.x) * raise);
}

// The bytes from `at % 4`, which is even.
uvec4 align_window(uvec4 words, uint at) {
    return mix(words, FUNNEL(words, words, 16), bvec4((at & 2u) != 0u));
}

uvec4 plane_bits(uvec4 bytes, uint shift, uint bits) {
    return bytes >> shift & ((1u << bits) - 1u) * 0x01010101u;
}

uvec4 look_up(uvec4 codes) {
    uvec4 found = uvec4(0u);
    UNROLL for (uint i = 0u; i < 16u; i++)
        found[i / 4u] |= levels[codes[i / 4u] >> i % 4u * 8u & 15u] << i % 4u * 8u;
    return found;
}

// For each run, a weight is scale * (code - form.zero) - minimum.
struct unpacked_unit {
    uvec4 codes[2];
    vec2 scales, minimums;
};

vec2 block_factors(uint bits) {
    if (form.halves == HALVES_NONE)
        return vec2(1.0f, 0.0f);
    if (form.halves == HALVES_EXPONENT)
        return vec2(fp4_block_scale(bits), 0.0f);
    float second = form.has_minimums ? float_from_half(bits >> 16) : 0.0f;
    return vec2(float_from_half(bits), form.halves == HALVES_ADDED ? -second : second);
}

unpacked_unit unpack_codes(fetched_unit f, uint row_at, uint column) {
    uint block = row_at + column / form.weights * form.bytes;
    uint run = column % form.weights / UNIT * 2u;
    uint astray = form.bytes % 4u == 0u ? 0u : block; // all that matters of it to a word
    uint high_at = block + high_plane(run).x, scales_at = astray + scales_place(run).x;
    uvec4 lows[2] = align_plane(f.low, block + low_plane(run).x, form.low_alignment);
    uvec4 highs[2] = align_plane(f.high, high_at, form.high_alignment);
    uvec4 window = align_window(f.scales, scales_at);
    vec2 factors = block_factors(f.factors >> (astray + form.factors_at) % 4u * 8u);
    unpacked_unit u;
    UNROLL for (uint i = 0u; i < 2u; i++) {
        uvec4 codes =
            plane_bits(form.has_two_lows ? lows[i] : lows[0], low_plane(run | i).y, form.low_bits);
        if (form.has_packed_high) { // a product moves each bit of a nibble to a byte of its own
            uvec4 nibbles =
                uvec4(align_window(f.high[0], high_at).x) >> 16u * i + uvec4(0u, 4u, 8u, 12u);
            codes |= ((nibbles & 15u) * 0x00204081u & 0x01010101u) << form.low_bits;
        } else if (form.high_bits != 0u) {
            codes |= plane_bits(highs[i], high_plane(run | i).y, form.high_bits) << form.low_bits;
        }
        u.codes[i] =
            form.has_table ? look_up(codes) : form.low_bits == 8u ? codes ^ 0x80808080u : codes;

        uint own = form.has_two_scales ? run | i : run;
        uvec4 own_window = window;
        if (scales_place(1u).x != scales_place(0u).x)
            own_window >>= 8u * i;
        vec2 both = factors * vec2(small_integers(own, own / 4u, own % 4u, own_window));
        u.scales[i] = both.x;
        u.minimums[i] = form.has_minimums ? both.y : 0.0f;
    }
    if (form.is_fp4)
        u.codes = fp4_codes(lows[0]);
    return u;
}

// As signed bytes, less the zero.
uvec4 signed_codes(uvec4 codes) {
    return codes + (128u - form.zero) * 0x01010101u ^ 0x80808080u;
}
