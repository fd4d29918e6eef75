/* The decoding loops for any CPU; on AArch64 the compiler makes NEON of them. */
#define UNROLL_RUNS
#include "codec/decode_loops.h"

const ghal_decode_table ghal_decode_baseline = {expand_loops, narrow_to_f16, narrow_to_bf16,
                                                copy_past_cache};
