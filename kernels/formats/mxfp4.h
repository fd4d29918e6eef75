/* MXFP4: 32 weights, each an E2M1 value times 2^(e - 127).
 *     0      1       17
 *     | u8 e | codes |
 * The codes are ordered as in Q4_0. As in ggml, an e of 255 is a number rather than NaN. */
#ifndef WITHOUT_DECODERS
/* Halved, since the levels are doubled. The two smallest are subnormal. */
FORMAT_FUNCTION float mxfp4_scale(u32 e) {
    return float_from_bits(e < 2u ? 0x00200000u << e : (e - 1u) << 23);
}

DECODER(mxfp4, 17) {
    lanes_u codes = lane_field(lane_u8(block + 1u + first % 16u), 4u, first / 16u);
#ifdef LANES_FLUSH_SUBNORMALS
    /* Under those two, each weight is looked up as its sign and its bits 21 to 24. */
    if (load_u8(block) < 2u) {
        lanes_u top = load_u8(block) == 0u
                          ? lookup16(0x03020100u, 0x0a080604u, 0x83828100u, 0x8a888684u, codes)
                          : lookup16(0x06040200u, 0x0e0c0a08u, 0x86848200u, 0x8e8c8a88u, codes);
        return lanes_from_bits((top & 0x80000000u) | (top & 15u) << 21);
    }
#endif
    return mxfp4_scale(load_u8(block)) * fp4_levels(codes);
}
#endif

#define mxfp4_LOW(X) NIBBLES_FROM(X, 1u)
#define mxfp4_HIGH(X) NO_PLANE(X)
#define mxfp4_LEVELS(X) X(12u, FP4_LEVELS_0, FP4_LEVELS_1, FP4_LEVELS_2, FP4_LEVELS_3)
#define mxfp4_SCALES(X) NO_SCALES(X)
#define mxfp4_FACTORS(X) X(0u, HALVES_EXPONENT)
