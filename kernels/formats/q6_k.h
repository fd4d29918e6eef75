/* Q6_K: 256 weights in 16 groups of 16, each d * scale * (code - 32).
 *     0     128    192         208     210
 *     | low | high | i8 scales | f16 d |
 * Each 128 weights have 64 bytes of `low`, in which byte j has the nibbles of weights j and j + 64,
 * and 32 bytes of `high`, ordered as Q2_K's codes are. */
#ifndef WITHOUT_DECODERS
DECODER(q6_k, 210) {
    u32 part = first / 128u;
    lanes_u low = lane_field(lane_u8(block + part * 64u + first % 64u), 4u, first / 64u % 2u);
    lanes_u bytes = lane_u8(block + 128u + part * 32u + first % 32u);
    lanes_u high = lane_field(bytes, 2u, first / 32u % 4u);
    float scale = int_to_float(load_i8(block + 192u + first / 16u));
    return load_f16(block + 208u) * scale * to_float((low | high << 4) - 32u);
}
#endif

#define q6_k_LOW(X) X(run / 8u * 64u + run % 4u * 16u, run / 4u % 2u * 4u, 4u)
#define q6_k_HIGH(X) PAIRS_FROM(X, 128u)
#define q6_k_LEVELS(X) CENTRED_ON(X, 32u)
#define q6_k_SCALES(X) X(192u + run, 1u, SIGNED_SCALE_BYTE(0u), 0u)
#define q6_k_FACTORS(X) X(208u, 1u)
