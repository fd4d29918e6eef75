/* A lane's 64 weights of a row's chunk, as pairs of f16 that are to be multiplied by `undo` and
 * 2^24. Only `columns` of the chunk are in the row, and the weights past them are zero. */
#pragma once

#include "backends/cuda/ops/halves.cuh"
#include "backends/cuda/ops/lane_codes.cuh"

template <class Codes> struct row_halves {
    Codes codes;
    u32 scales[4]; /* each with its offset above it */
    float undo;

    FORMAT_FUNCTION row_halves(plain_codes place, u32 columns) {
        (plain_codes &)codes = place;
        if constexpr (Codes::HAS_SIX_BIT_FACTORS)
            scale_by_six_bits(*shared_at<uint4>(place.chunk));
        else
            scale(place.lane * 64 < columns);
    }

    /* Q4_K's and Q5_K's scales and minimums go through in pairs, which halves the work. */
    FORMAT_FUNCTION void scale_by_six_bits(uint4 header) {
        const u32 picks = codes.lane % 2 ? 0x7632 : 0x5410;
        const bool is_split = codes.lane >= 2;
        const u32 six = __byte_perm(header.y, header.z, picks) >> (is_split ? 2 : 0);
        const u32 four = __byte_perm(header.w, header.w >> 4, picks);
        const u32 bytes =
            (six & (is_split ? 0x30303030 : 0x3f3f3f3f)) | (four & (is_split ? 0x0f0f0f0f : 0));
        const float d = float_from_half(header.x), dmin = float_from_half(header.x >> 16);
        const float unit = fmaxf(fabsf(d), fmaf(fabsf(dmin), 0x1p-10f, 0x1p-40f));
        float inverse;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(unit));
        undo = unit * (1.0f / 256);
        const u32 factors = pack_f16(d * inverse * 256, -dmin * inverse);
        UNROLL
        for (u32 i = 0; i < 2; i++) {
            /* Under these exponents a byte counts in ones or sixteenths, and in 2^-16. */
            const u32 exponents = i && Codes::excess(2) ? 0x24005400 : 0x24006400;
            u32 pair = __byte_perm(bytes, exponents, i ? 0x7351 : 0x7250);
            asm("sub.f16x2 %0, %0, %1; mul.f16x2 %0, %0, %2;"
                : "+r"(pair)
                : "r"(exponents), "r"(factors));
            scales[2 * i] = scales[2 * i + 1] = pair;
        }
    }

    FORMAT_FUNCTION void scale(bool is_there) {
        float2 factors[4];
        float peak = 0;
        UNROLL
        for (u32 j = 0; j < 4; j++) {
            factors[j] = is_there || Codes::ONE_FACTOR ? codes.factors(j) : float2{};
            if (j == 0 || !Codes::ONE_FACTOR)
                peak = fmaxf(peak, fabsf(factors[j].x));
            if (Codes::MINIMUMS && (j == 0 || !Codes::ONE_FACTOR))
                peak = fmaxf(peak, fabsf(factors[j].y) * 0x1p-20f);
        }
        /* The scales come as near to the largest f16 as they can. No small factor exceeds 128, nor
         * 63 where there are minimums. */
        const f16_scaling scaling(Codes::ONE_FACTOR ? peak * 16
                                                    : warp_reduce<4>(peak, larger_value()) * 0.25f);
        constexpr bool IS_EXACT = Codes::ONE_FACTOR && !Codes::MINIMUMS;
        undo = IS_EXACT ? factors[0].x * (1.0f / 256) : scaling.undo;
        UNROLL
        for (u32 j = 0; j < 4; j++) {
            const int2 small = codes.small_factors(j);
            const float scale = (IS_EXACT ? 256 : factors[j].x * scaling.factor) * small.x;
            const float offset = Codes::MINIMUMS
                                     ? factors[j].y * scaling.factor * -0x1p-24f * small.y
                                 : Codes::ZERO != 0 ? scale * (Codes::ZERO * -0x1p-24f)
                                                    : 0;
            scales[j] = pack_f16(scale * (1.0f / (1 << Codes::excess(j))), offset);
        }
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        auto scaled = [&](u32 pair) {
            asm("{ .reg .b16 low, high; .reg .b32 scale, offset; mov.b32 {low, high}, %1;\n"
                "mov.b32 scale, {low, low}; mov.b32 offset, {high, high};\n"
                "fma.rn.f16x2 %0, %0, scale, offset; }"
                : "+r"(pair)
                : "r"(scales[j]));
            return pair;
        };
        const uint4 pairs = codes.eight(j, half);
        return {scaled(pairs.x), scaled(pairs.y), scaled(pairs.z), scaled(pairs.w)};
    }
};

/* A unit of a lane's eight weights of a float type, in the order of lanes that alternate. */
template <class Unit, u32 BYTES>
FORMAT_FUNCTION Unit floats_of(plain_codes place, u32 columns, u32 j, u32 half, u32 unit) {
    const u32 odd = place.lane % 2, column = place.lane / 2 * 128 + odd * 16 + (half ^ odd) * 8;
    return place.lane / 2 * 128 + j / 2 * 64 < columns
               ? shared_at<Unit>(place.chunk + (column + 32 * j) * BYTES)[unit]
               : Unit{};
}

/* The wider floats are read twice, first for the largest. There is time, since they are so large.
 */
template <u32 ID> struct row_halves<float_codes<ID>> {
    static constexpr u32 BYTES = ID == ID_F32 ? 4 : 2;
    plain_codes place;
    u32 columns;
    float factor = 1, undo = 0x1p-24f;

    FORMAT_FUNCTION uint4 read(u32 j, u32 half, u32 unit) const {
        return floats_of<uint4, BYTES>(place, columns, j, half, unit);
    }

    FORMAT_FUNCTION row_halves(plain_codes place, u32 columns) : place(place), columns(columns) {
        if (ID == ID_F16)
            return;
        auto size_of = [](u32 word) {
            const float top = fabsf(__uint_as_float(word));
            return ID == ID_BF16 ? fmaxf(top, fabsf(__uint_as_float(word << 16))) : top;
        };
        float peak = 0;
        UNROLL
        for (u32 i = 0; i < 4 * BYTES; i++) {
            const uint4 four = read(i / 2 % 4, i % 2, i / 8);
            peak = fmaxf(fmaxf(peak, fmaxf(size_of(four.x), size_of(four.y))),
                         fmaxf(size_of(four.z), size_of(four.w)));
        }
        const f16_scaling scaling(warp_reduce<4>(peak, larger_value()));
        factor = scaling.factor;
        undo *= scaling.undo;
        asm volatile("" ::: "memory"); /* or they would wait in registers */
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        auto pair = [&](u32 low, u32 high) {
            return pack_f16(__uint_as_float(low) * factor, __uint_as_float(high) * factor);
        };
        const uint4 a = read(j, half, 0), b = read(j, half, ID == ID_F32);
        if (ID == ID_F32)
            return {pair(a.x, a.z), pair(a.y, a.w), pair(b.x, b.z), pair(b.y, b.w)};
        if (ID == ID_BF16)
            return {pair(a.x << 16, a.y << 16), pair(a.x & 0xffff0000, a.y & 0xffff0000),
                    pair(a.z << 16, a.w << 16), pair(a.z & 0xffff0000, a.w & 0xffff0000)};
        return {__byte_perm(a.x, a.y, 0x5410), __byte_perm(a.x, a.y, 0x7632),
                __byte_perm(a.z, a.w, 0x5410), __byte_perm(a.z, a.w, 0x7632)};
    }
};

/* E4M3's fields, moved into an f16's, give 2^-8 of it. A carry out of them marks a NaN. */
template <> struct row_halves<f8_e4m3_codes> {
    static constexpr float undo = 0x1p-16f;
    plain_codes place;
    u32 columns;

    FORMAT_FUNCTION row_halves(plain_codes place, u32 columns) : place(place), columns(columns) {
    }

    FORMAT_FUNCTION uint4 eight(u32 j, u32 half) const {
        auto pair = [](u32 bytes) {
            const u32 fields = bytes >> 1 & 0x3f803f80;
            return (bytes & 0x80008000) | fields | ((fields + 0x00800080) & 0x40004000);
        };
        const uint2 v = floats_of<uint2, 1>(place, columns, j, half, 0);
        return {pair(v.x << 8), pair(v.x), pair(v.y << 8), pair(v.y)};
    }
};
