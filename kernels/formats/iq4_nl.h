/* IQ4_NL: 32 weights, each d times one of 16 uneven levels.
 *     0       2       18
 *     | f16 d | codes |
 * The codes are ordered as in Q4_0. */
#ifndef WITHOUT_DECODERS
DECODER(iq4_nl, 18) {
    lanes_u codes = lane_field(lane_u8(block + 2u + first % 16u), 4u, first / 16u);
    return load_f16(block) * iq4_levels(codes);
}
#endif

#define iq4_nl_LOW(X) NIBBLES_FROM(X, 2u)
#define iq4_nl_HIGH(X) NO_PLANE(X)
#define iq4_nl_LEVELS(X) X(127u, IQ4_LEVELS_0, IQ4_LEVELS_1, IQ4_LEVELS_2, IQ4_LEVELS_3)
#define iq4_nl_SCALES(X) NO_SCALES(X)
#define iq4_nl_FACTORS(X) X(0u, 1u)
