/* Q8_0: 32 weights, each d * code.
 *     0       2          34
 *     | f16 d | i8 codes | */
#ifndef WITHOUT_DECODERS
DECODER(q8_0, 34) {
    return load_f16(block) * to_float(lane_i8(block + 2u + first));
}
#endif

#define q8_0_LOW(X) X(2u + run * 16u, 0u, 8u)
#define q8_0_HIGH(X) NO_PLANE(X)
#define q8_0_LEVELS(X) CENTRED_ON(X, 0u)
#define q8_0_SCALES(X) NO_SCALES(X)
#define q8_0_FACTORS(X) X(0u, 1u)
