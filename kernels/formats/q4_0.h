/* Q4_0: 32 weights, each d * (code - 8).
 *     0       2       18
 *     | f16 d | codes |
 * Byte j of the codes has weight j in its low nibble and weight j + 16 in its high one. */
#ifndef WITHOUT_DECODERS
DECODER(q4_0, 18) {
    lanes_u codes = lane_field(lane_u8(block + 2u + first % 16u), 4u, first / 16u);
    return load_f16(block) * to_float(codes - 8u);
}
#endif

#define q4_0_LOW(X) NIBBLES_FROM(X, 2u)
#define q4_0_HIGH(X) NO_PLANE(X)
#define q4_0_LEVELS(X) CENTRED_ON(X, 8u)
#define q4_0_SCALES(X) NO_SCALES(X)
#define q4_0_FACTORS(X) X(0u, 1u)
