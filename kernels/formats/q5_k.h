/* Q5_K: Q4_K with a fifth bit.
 *     0       2          4        8          12      16     48    176
 *     | f16 d | f16 dmin | scales | minimums | extra | high | low |
 * Bit g of high[j] is bit 4 of code j in group g. */
#ifndef WITHOUT_DECODERS
DECODER(q5_k, 176) {
    u32 group = first / 32u;
    u32 extra = load_u32(block + 12u);
    u32 scale = k_factor(load_u32(block + 4u), extra, group);
    u32 minimum = k_factor(load_u32(block + 8u), extra >> 4, group);
    lanes_u high = lane_field(lane_u8(block + 16u + first % 32u), 1u, group);
    lanes_u low = lane_field(lane_u8(block + 48u + group / 2u * 32u + first % 32u), 4u, group % 2u);
    return load_f16(block) * int_to_float(scale) * to_float(low | high << 4) -
           load_f16(block + 2u) * int_to_float(minimum);
}
#endif

#define q5_k_LOW(X) X(48u + run / 4u * 32u + run % 2u * 16u, run / 2u % 2u * 4u, 4u)
#define q5_k_HIGH(X) X(16u + run % 2u * 16u, run / 2u, 1u)
#define q5_k_LEVELS(X) CENTRED_ON(X, 0u)
#define q5_k_SCALES(X) q4_k_SCALES(X)
#define q5_k_FACTORS(X) X(0u, 2u)
