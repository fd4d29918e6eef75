/* Q2_K: 256 weights in 16 groups of 16, each d * scale * code - dmin * minimum.
 *     0         16      80      82         84
 *     | factors | codes | f16 d | f16 dmin |
 * A group's byte of factors has its scale low and its minimum high. Each 32 bytes of codes hold 128
 * weights: byte j has weights j, j + 32, j + 64 and j + 96, from the lowest bit pair up. */
#ifndef WITHOUT_DECODERS
DECODER(q2_k, 84) {
    u32 factors = load_u8(block + first / 16u);
    lanes_u bytes = lane_u8(block + 16u + first / 128u * 32u + first % 32u);
    lanes_u codes = lane_field(bytes, 2u, first / 32u % 4u);
    return load_f16(block + 80u) * int_to_float(factors & 15u) * to_float(codes) -
           load_f16(block + 82u) * int_to_float(factors >> 4);
}
#endif

#define q2_k_LOW(X) PAIRS_FROM(X, 16u)
#define q2_k_HIGH(X) NO_PLANE(X)
#define q2_k_LEVELS(X) CENTRED_ON(X, 0u)
#define q2_k_SCALES(X) X(run, 1u, SCALE_BYTE(0u) & 15u, SCALE_BYTE(0u) >> 4u)
#define q2_k_FACTORS(X) X(80u, 2u)
