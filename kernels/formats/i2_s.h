/* I2_S, BitNet's ternary type: 128 weights in 32 bytes, each code - 1. Byte j holds
 *     bit 7      5        3        1        0
 *         | j    | j + 32 | j + 64 | j + 96 |
 * The caller multiplies by the tensor's scale, the f32 after its last block. */
#ifndef WITHOUT_DECODERS
DECODER(i2_s, 32) {
    return to_float(lane_field(lane_u8(block + first % 32u), 2u, 3u - first / 32u) - 1u);
}
#endif

#define i2_s_LOW(X) X(run % 2u * 16u, 6u - run / 2u * 2u, 2u)
#define i2_s_HIGH(X) NO_PLANE(X)
#define i2_s_LEVELS(X) CENTRED_ON(X, 1u)
#define i2_s_SCALES(X) NO_SCALES(X)
#define i2_s_FACTORS(X) X(0u, HALVES_NONE)
