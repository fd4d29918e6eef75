/* Bit fields that several types share. */
#ifndef GPUHAL_FORMATS_FIELDS_H
#define GPUHAL_FORMATS_FIELDS_H

#include "levels.h"

/* Field number `index` of a word cut into fields of `width` bits, lowest first. */
FORMAT_FUNCTION u32 field(u32 word, u32 width, u32 index) {
    return (word >> (width * index)) & ((1u << width) - 1u);
}

/* The same field of each lane. */
FORMAT_FUNCTION lanes_u lane_field(lanes_u words, u32 width, u32 index) {
    return (words >> (width * index)) & ((1u << width) - 1u);
}

/* Each lane's own field of one word. */
FORMAT_FUNCTION lanes_u split_word(u32 word, u32 width, lanes_u index) {
    return (spread(word) >> (width * index)) & ((1u << width) - 1u);
}

/* Negates each lane whose bit of `signs` is set. In floats, since GPUs do integers at half rate. */
FORMAT_FUNCTION lanes_f with_signs(lanes_f magnitudes, u32 signs, lanes_u lane) {
    return magnitudes *
           lanes_from_bits((spread(signs) << (31u - lane) & 0x80000000u) | 0x3f800000u);
}

/* Eight signs from seven: an even number of them are negative. */
FORMAT_FUNCTION u32 complete_signs(u32 seven) {
    return seven | parity(seven) << 7;
}

/* A 6-bit scale or minimum of Q4_K and Q5_K. Groups 0-3 are the low 6 bits of the bytes of `word`.
 * Groups 4-7 have the low nibbles of `extra` under the top 2 bits of those bytes. */
FORMAT_FUNCTION u32 k_factor(u32 word, u32 extra, u32 group) {
    u32 four = group < 4u ? word & 0x3f3f3f3fu : (extra & 0x0f0f0f0fu) | (word >> 2 & 0x30303030u);
    return field(four, 8u, group % 4u);
}

FORMAT_FUNCTION lanes_f iq4_levels(lanes_u codes) {
    return to_float(lookup16(IQ4_LEVELS_0, IQ4_LEVELS_1, IQ4_LEVELS_2, IQ4_LEVELS_3, codes));
}

FORMAT_FUNCTION lanes_f fp4_levels(lanes_u codes) {
    return to_float(lookup16(FP4_LEVELS_0, FP4_LEVELS_1, FP4_LEVELS_2, FP4_LEVELS_3, codes));
}

/* Weights of the IQ2 types: a codebook entry picks eight magnitudes of 8, 25 or 43. */
FORMAT_FUNCTION lanes_f iq2_weights(float d, u32 scale, u32 entry, u32 signs, lanes_u lane) {
    lanes_f codes = to_float(split_word(entry, 2u, lane));
    lanes_f magnitudes = (codes * 0.5f + 16.5f) * codes + 8.0f;
    return d * (0.5f + int_to_float(scale)) * 0.25f * with_signs(magnitudes, signs, lane);
}

/* Weights of the IQ1 types: an entry picks eight of -1, 0 and 1, which all move by an eighth. */
FORMAT_FUNCTION lanes_f iq1_weights(float d, u32 scale, u32 entry, u32 move_down, lanes_u lane) {
    float offset = -0.875f - 0.25f * int_to_float(move_down);
    return d * int_to_float(2u * scale + 1u) * (to_float(split_word(entry, 2u, lane)) + offset);
}

#endif
