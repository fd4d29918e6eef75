/* The formats' unpackers as types, <name>_unpacker, over blocks in shared memory. */
#pragma once

#include "kernels/formats/unpackers.h"

/* Sixteen bytes of shared memory. */
struct sixteen_bytes {
    u32 words[4];
};

/* From a constant `offset` past `base`, which is a multiple of ALIGNMENT. */
template <u32 ALIGNMENT> FORMAT_FUNCTION sixteen_bytes read_sixteen(u32 base, u32 offset) {
    if (ALIGNMENT == 16 && offset % 16 == 0) {
        const uint4 all = *shared_at<uint4>(base + offset);
        return {all.x, all.y, all.z, all.w};
    }
    if (ALIGNMENT == 8 && offset % 8 == 0) {
        const uint2 *pairs = shared_at<uint2>(base + offset);
        const uint2 first = pairs[0], second = pairs[1];
        return {first.x, first.y, second.x, second.y};
    }
    const u32 start = base + offset % 4, lead = ALIGNMENT < 4 ? start : offset % 4;
    const u32 *from = shared_at<u32>(ALIGNMENT < 4 ? start & ~3u : base) + offset / 4;
    sixteen_bytes read;
    UNROLL
    for (u32 i = 0; i < 4; i++)
        read.words[i] =
            ALIGNMENT < 4 || lead ? __funnelshift_r(from[i], from[i + 1], lead * 8) : from[i];
    return read;
}

struct plane {
    u32 at, shift, bits;
};

#define AS_PLANE(at, shift, bits) \
    plane {                       \
        at, shift, bits           \
    }
#define SCALE_WORD(i) window.words[(at % 16 + (i)) / 4]
#define SCALE_BYTE(i) ((u32)*shared_at<unsigned char>(block + at + (i)))
#define SIGNED_SCALE_BYTE(i) ((u32)*shared_at<signed char>(block + at + (i)))
#define BLOCK_SIZES(NAME, name, id, weights, bytes) \
    constexpr u32 NAME##_WEIGHTS = (weights), NAME##_BYTES = (bytes);
GPUHAL_WEIGHT_TYPES(BLOCK_SIZES)

#define UNPACKER_TYPE(NAME, name)                                                              \
    struct name##_unpacker {                                                                   \
        static constexpr u32 WEIGHTS = NAME##_WEIGHTS, BYTES = NAME##_BYTES;                   \
        static constexpr u32 ZERO = name##_LEVELS(LEVELS_ZERO);                                \
        static constexpr uint4 TABLE = {name##_LEVELS(LEVELS_TABLE)};                          \
        static constexpr u32 RUNS_PER_SCALE = name##_SCALES(SCALES_RUNS);                      \
        static constexpr u32 D_AT = name##_FACTORS(FACTORS_AT);                                \
        static constexpr u32 HALVES = name##_FACTORS(FACTORS_HALVES);                          \
        static constexpr __device__ plane low(u32 run) {                                       \
            return name##_LOW(AS_PLANE);                                                       \
        }                                                                                      \
        static constexpr __device__ plane high(u32 run) {                                      \
            return name##_HIGH(AS_PLANE);                                                      \
        }                                                                                      \
        template <u32 ALIGNMENT>                                                               \
        static FORMAT_FUNCTION int2 scales(u32 block, u32 run_high, u32 run_low) {             \
            [[maybe_unused]] const u32 run = run_high * 4 + run_low;                           \
            [[maybe_unused]] const u32 at = name##_SCALES(SCALES_AT);                          \
            [[maybe_unused]] const auto window = read_sixteen<ALIGNMENT>(block, at - at % 16); \
            return {(int)name##_SCALES(SCALES_SCALE), (int)name##_SCALES(SCALES_MINIMUM)};     \
        }                                                                                      \
    };
UNPACKED_TYPES(UNPACKER_TYPE)
