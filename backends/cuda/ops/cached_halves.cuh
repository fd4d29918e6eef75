/* Blocks of Q8_0 or Q4_0 in shared memory, as halves for the tensor cores. A block is aligned to
 * two bytes only, so it is read a pair of codes at a time. */
#pragma once

#include "backends/cuda/ops/halves.cuh"
#include "kernels/ops/cached_rows.h"

FORMAT_FUNCTION u32 load_pair(u32 address) {
    return *shared_at<const unsigned short>(address);
}

/* `part` is 0 for a block's first 16 elements, and 1 for the rest. */
struct cached_blocks {
    bool is_wide;

    FORMAT_FUNCTION explicit cached_blocks(u32 type) : is_wide(type == OUTPUT_Q8_0) {
    }

    FORMAT_FUNCTION u32 scale_at(u32 block) const {
        return block * (is_wide ? 34 : 18);
    }

    FORMAT_FUNCTION u32 codes_at(u32 block, u32 part) const {
        return scale_at(block) + 2 + (is_wide ? part * 16 : 0);
    }

    /* Half of the multiples of the scale that the bytes at the bottom of each half stand for,
     * exactly. Under 0x6400 a byte counts up from 1,024, and under 0x5400 its top bits from 64. */
    FORMAT_FUNCTION u32 halved_steps(u32 bytes, u32 part) const {
        const u32 kept = is_wide ? 0x00ff00ff : part ? 0x00f000f0 : 0x000f000f;
        const u32 base = is_wide ? 0x64806480 : part ? 0x54005400 : 0x64006400;
        const u32 less = is_wide ? 0xe080e080 : part ? 0xd080d080 : 0xe008e008;
        u32 halves;
        asm("lop3.b32 %0, %1, %2, %3, 0x6a;\nfma.rn.f16x2 %0, %0, %4, %5;"
            : "=&r"(halves)
            : "r"(bytes), "r"(kept), "r"(base), "r"(0x38003800), "r"(less));
        return halves;
    }
};

FORMAT_FUNCTION u32 multiply_halves(u32 a, u32 b) {
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
