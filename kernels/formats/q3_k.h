/* Q3_K: 256 weights in 16 groups of 16, each d * (scale - 32) * (code - 4).
 *     0      32    96          104          108     110
 *     | high | low | scale low | scale high | f16 d |
 * Bit b of high[j] is bit 2 of code 32b + j; the low bits are ordered as in Q2_K. Group g's scale
 * is nibble g / 8 of scale low[g % 8], under bit pair g / 4 of scale high[g % 4]. */
#ifndef WITHOUT_DECODERS
DECODER(q3_k, 110) {
    u32 group = first / 16u;
    u32 scale = field(load_u8(block + 96u + group % 8u), 4u, group / 8u) |
                field(load_u8(block + 104u + group % 4u), 2u, group / 4u) << 4;
    lanes_u high = lane_field(lane_u8(block + first % 32u), 1u, first / 32u);
    lanes_u bytes = lane_u8(block + 32u + first / 128u * 32u + first % 32u);
    lanes_u low = lane_field(bytes, 2u, first / 32u % 4u);
    return load_f16(block + 108u) * int_to_float(scale - 32u) * to_float((low | high << 2) - 4u);
}
#endif

#define q3_k_FOUR_SCALES                                                                          \
    (((CHOOSE(run % 8u < 4u, SCALE_WORD(0u), SCALE_WORD(4u)) >> (run / 8u * 4u)) & 0x0f0f0f0fu) | \
     (((SCALE_WORD(8u) >> (run / 4u * 2u)) & 0x03030303u) << 4u))
#define q3_k_LOW(X) PAIRS_FROM(X, 32u)
#define q3_k_HIGH(X) X(run % 2u * 16u, run / 2u, 1u)
#define q3_k_LEVELS(X) CENTRED_ON(X, 4u)
#define q3_k_SCALES(X) X(96u, 1u, ((q3_k_FOUR_SCALES >> (run % 4u * 8u)) & 63u) - 32u, 0u)
#define q3_k_FACTORS(X) X(108u, 1u)
