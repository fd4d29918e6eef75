/* IQ4_XS: 256 weights in 8 groups of 32, each d * (scale - 32) * one of IQ4_NL's levels.
 *     0       2            4           8       136
 *     | f16 d | scale high | scale low | codes |
 * A group has a bit pair and a nibble of scale, and 16 bytes of codes ordered as in Q4_0. */
#ifndef WITHOUT_DECODERS
DECODER(iq4_xs, 136) {
    u32 group = first / 32u;
    u32 scale = field(load_u32(block + 4u), 4u, group) | field(load_u16(block + 2u), 2u, group)
                                                             << 4;
    lanes_u bytes = lane_u8(block + 8u + group * 16u + first % 16u);
    return load_f16(block) * int_to_float(scale - 32u) *
           iq4_levels(lane_field(bytes, 4u, first / 16u % 2u));
}
#endif

#define iq4_xs_LOW(X) NIBBLES_FROM(X, 8u)
#define iq4_xs_HIGH(X) NO_PLANE(X)
#define iq4_xs_LEVELS(X) iq4_nl_LEVELS(X)
#define iq4_xs_SCALES(X)                                      \
    X(0u, 2u,                                                 \
      (((SCALE_WORD(4u) >> (run / 2u * 4u)) & 15u) |          \
       (((SCALE_WORD(0u) >> (12u + run / 2u * 2u)) & 48u))) - \
          32u,                                                \
      0u)
#define iq4_xs_FACTORS(X) X(0u, 1u)
