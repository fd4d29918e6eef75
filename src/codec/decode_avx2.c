/* The decoding loops for AVX2. CPUs with AVX-512 use them too, since the lanes are 8 wide. */

#define VECTOR_BYTES 32
#include "codec/simd/vector.h"

/* Unrolled, a block's offsets and shifts are constants, and its runs share their scales. */
#define UNROLL_RUNS UNROLL
#include "codec/decode_loops.h"

const ghal_decode_table ghal_decode_avx2 = {expand_loops, narrow_to_f16, narrow_to_bf16,
                                            copy_past_cache};
