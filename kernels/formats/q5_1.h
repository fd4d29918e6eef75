/* Q5_1: 32 weights, each d * code + m.
 *     0       2       4      8     24
 *     | f16 d | f16 m | high | low |
 * The codes are split as in Q5_0. */
#ifndef WITHOUT_DECODERS
DECODER(q5_1, 24) {
    lanes_u high = split_word(load_u8(block + 4u + first / 8u), 1u, LANE);
    lanes_u low = lane_field(lane_u8(block + 8u + first % 16u), 4u, first / 16u);
    return load_f16(block) * to_float(low | high << 4) + load_f16(block + 2u);
}
#endif

#define q5_1_LOW(X) NIBBLES_FROM(X, 8u)
#define q5_1_HIGH(X) X(4u + run * 2u, PACKED, 1u)
#define q5_1_LEVELS(X) CENTRED_ON(X, 0u)
#define q5_1_SCALES(X) NO_SCALES(X)
#define q5_1_FACTORS(X) X(0u, HALVES_ADDED)
