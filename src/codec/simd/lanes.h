/* Arithmetic on vectors whose 32-bit elements are rows, each with four codes. An instruction set's
 * file supplies these, and is all that differs between them:
 *     load_halves, load_octets         one f16, or one byte, for each element
 *     halves_to_floats                 of each element's low 16 bits
 *     larger_of                        each of four pairs of floats
 *     multiply_subtract(a, b, c)       a * b - c, fused
 *     look_up(table, codes)            for each byte below 16
 *     load_quarters(rows, offset)      16 bytes each of rows[0], rows[4] and so on
 *     transpose_words                  the 4 by 4 words in each 128 bits of four vectors
 *     round_sixteen                    16 floats to bytes, and their sum
 *     SIGNED_BIAS                      what signed codes must be raised by
 * and for sums of four products either add_dots, with HAS_DOTS, or pair_products and widen. */
#ifndef GHAL_CPU_LANES_H
#define GHAL_CPU_LANES_H

#include "codec/simd/vector.h"
#include "kernels/dialects/host_lanes.h"

typedef enum code_range { CODES_TO_15, CODES_TO_63, CODES_SIGNED } code_range;

#ifdef __aarch64__
#include "codec/simd/neon_lanes.h"
#else
#include "codec/simd/x86_lanes.h"
#endif

/* A chain is start_chain and up to four add_to_chain calls, each adding the products of eight codes
 * a row and eight inputs. end_chain gives its sums times `scales`. */
#ifdef HAS_DOTS

/* A sum that starts from these bits is that float plus the products, so it needs no conversion. No
 * scale has more than 11 bits, so its product with the start is exact. */
#define CHAIN_START 0x1.8p23f

INLINE uints start_chain(void) {
    return (uints)((floats){0} + CHAIN_START);
}

INLINE uints add_to_chain(uints chain, const uints codes[2], const int8_t *inputs,
                          code_range range) {
    (void)range;
    return add_dots(chain, codes, inputs);
}

INLINE floats end_chain(uints chain, floats scales, code_range range) {
    (void)range;
    return multiply_subtract((floats)chain, scales, scales * CHAIN_START);
}

#else

INLINE uints start_chain(void) {
    return (uints){0};
}

INLINE uints add_shorts(uints a, uints b) {
    typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
    return (uints)((shorts)a + (shorts)b);
}

/* Sums stay in 16 bits for as long as the codes' range lets them. */
INLINE uints add_to_chain(uints chain, const uints codes[2], const int8_t *inputs,
                          code_range range) {
    const uints first = pair_products(codes[0], inputs, range);
    const uints second = pair_products(codes[1], inputs + 4, range);
    chain = range == CODES_TO_15   ? add_shorts(chain, add_shorts(first, second))
            : range == CODES_TO_63 ? chain + widen(add_shorts(first, second))
                                   : chain + widen(first) + widen(second);
    KEEP_IN_REGISTER(chain);
    return chain;
}

INLINE floats end_chain(uints chain, floats scales, code_range range) {
    return to_floats(range == CODES_TO_15 ? widen(chain) : chain) * scales;
}

#endif

#endif
