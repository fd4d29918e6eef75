/* Q5_0: 32 weights, each d * (code - 16).
 *     0       2      6     22
 *     | f16 d | high | low |
 * Bit j of `high` is bit 4 of code j. The low nibbles are ordered as in Q4_0. */
#ifndef WITHOUT_DECODERS
DECODER(q5_0, 22) {
    lanes_u high = split_word(load_u8(block + 2u + first / 8u), 1u, LANE);
    lanes_u low = lane_field(lane_u8(block + 6u + first % 16u), 4u, first / 16u);
    return load_f16(block) * to_float((low | high << 4) - 16u);
}
#endif

#define q5_0_LOW(X) NIBBLES_FROM(X, 6u)
#define q5_0_HIGH(X) X(2u + run * 2u, PACKED, 1u)
#define q5_0_LEVELS(X) CENTRED_ON(X, 16u)
#define q5_0_SCALES(X) NO_SCALES(X)
#define q5_0_FACTORS(X) X(0u, 1u)
