/* The value tables that several types share, as signed bytes in words. */
#ifndef GPUHAL_FORMATS_LEVELS_H
#define GPUHAL_FORMATS_LEVELS_H

#define BYTE_BITS(value) ((256 + (value)) % 256u)
#define BYTES4(a, b, c, d) \
    (BYTE_BITS(a) | BYTE_BITS(b) << 8 | BYTE_BITS(c) << 16 | BYTE_BITS(d) << 24)

/* The levels of IQ4_NL and IQ4_XS. */
#define IQ4_LEVELS_0 BYTES4(-127, -104, -83, -65)
#define IQ4_LEVELS_1 BYTES4(-49, -35, -22, -10)
#define IQ4_LEVELS_2 BYTES4(1, 13, 25, 38)
#define IQ4_LEVELS_3 BYTES4(53, 69, 89, 113)

/* The values of E2M1, doubled to make them whole. */
#define FP4_LEVELS_0 BYTES4(0, 1, 2, 3)
#define FP4_LEVELS_1 BYTES4(4, 6, 8, 12)
#define FP4_LEVELS_2 BYTES4(0, -1, -2, -3)
#define FP4_LEVELS_3 BYTES4(-4, -6, -8, -12)

#endif
