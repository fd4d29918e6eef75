/* Q4_1: 32 weights, each d * code + m.
 *     0       2       4       20
 *     | f16 d | f16 m | codes |
 * The codes are ordered as in Q4_0. */
#ifndef WITHOUT_DECODERS
DECODER(q4_1, 20) {
    lanes_u codes = lane_field(lane_u8(block + 4u + first % 16u), 4u, first / 16u);
    return load_f16(block) * to_float(codes) + load_f16(block + 2u);
}
#endif

#define q4_1_LOW(X) NIBBLES_FROM(X, 4u)
#define q4_1_HIGH(X) NO_PLANE(X)
#define q4_1_LEVELS(X) CENTRED_ON(X, 0u)
#define q4_1_SCALES(X) NO_SCALES(X)
#define q4_1_FACTORS(X) X(0u, HALVES_ADDED)
