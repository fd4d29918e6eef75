/* Q4_K: 256 weights in 8 groups of 32, each d * scale * code - dmin * minimum.
 *     0       2          4        8          12      16      144
 *     | f16 d | f16 dmin | scales | minimums | extra | codes |
 * See k_factor; `extra` has the scales' nibbles low and the minimums' high. Each 32 bytes of codes
 * hold one group in their low nibbles and the next in their high ones. */
#ifndef WITHOUT_DECODERS
DECODER(q4_k, 144) {
    u32 group = first / 32u;
    u32 extra = load_u32(block + 12u);
    u32 scale = k_factor(load_u32(block + 4u), extra, group);
    u32 minimum = k_factor(load_u32(block + 8u), extra >> 4, group);
    lanes_u bytes = lane_u8(block + 16u + group / 2u * 32u + first % 32u);
    return load_f16(block) * int_to_float(scale) * to_float(lane_field(bytes, 4u, group % 2u)) -
           load_f16(block + 2u) * int_to_float(minimum);
}
#endif

/* As k_factor, of the run's group. The last step is apart, so that two groups share the others. */
#define q4_k_FOUR(word, extra)                \
    CHOOSE(run_high < 2u, (word)&0x3f3f3f3fu, \
           ((extra)&0x0f0f0f0fu) | (((word) >> 2u) & 0x30303030u))
#define q4_k_FACTOR(word, extra) \
    (((q4_k_FOUR(word, extra) >> (run_high % 2u * 16u)) >> (run_low / 2u * 8u)) & 255u)
#define q4_k_LOW(X) X(16u + run / 4u * 32u + run % 2u * 16u, run / 2u % 2u * 4u, 4u)
#define q4_k_HIGH(X) NO_PLANE(X)
#define q4_k_LEVELS(X) CENTRED_ON(X, 0u)
#define q4_k_SCALES(X)                                     \
    X(4u, 2u, q4_k_FACTOR(SCALE_WORD(0u), SCALE_WORD(8u)), \
      q4_k_FACTOR(SCALE_WORD(4u), SCALE_WORD(8u) >> 4u))
#define q4_k_FACTORS(X) X(0u, 2u)
