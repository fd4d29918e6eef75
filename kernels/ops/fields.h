/* The limits, options and runs of scalars that several ops' signatures share. */
#ifndef GPUHAL_OPS_FIELDS_H
#define GPUHAL_OPS_FIELDS_H

#include "kernels/dialects/signature.h"

/* The elements that one workgroup of a pointwise kernel covers. */
#define POINTWISE_SPAN 1024u
/* With few items a GPU waits on each turn of a loop, so a thread then takes only one. */
#define SPAN_FOR(threads, items, most) \
    ((threads) > 1u && (items) <= 1024u * PORTABLE_THREADS ? PORTABLE_THREADS : (most))

/* Mesa's llvmpipe, behind lavapipe and other software devices, silently ends a thread's loops after
 * 65,535 turns in all. So a workgroup gets at most so many columns of a row, or cache positions. */
#define LONGEST_RUN 262144u
#define LONGEST_SPLIT 8192u
#define SUMMARY_FLOATS 3u

/* More gpuhal_type ids. */
#define OUTPUT_BF16 30u
#define OUTPUT_I32 26u
#define OUTPUT_Q4_0 2u
#define OUTPUT_Q4_1 3u
#define OUTPUT_Q5_0 6u
#define OUTPUT_Q5_1 7u
#define OUTPUT_Q8_0 8u
#define OUTPUT_IQ4_NL 20u

/* Bits of `options`. */
#define WITH_BIAS 1u
#define WITH_WEIGHT 2u
#define WITH_RESIDUAL 4u
#define WITH_GATE 8u
#define WITH_GELU 16u
#define WITH_IDS 32u
#define WITH_MEAN 64u
#define WITH_WIDE_IDS 128u /* I64 */
#define WITH_VALUES 256u
#define WITH_FACTORS 512u
#define WITH_NEOX 1024u
#define WITH_SEQUENCES 2048u
#define WITH_LENGTHS 4096u
#define WITH_FUTURE 8192u
#define WITH_PARTS 16384u
#define WITH_SUMMARY_OUT 32768u
#define WITH_SUMMARIES 65536u
#define WITH_CELLS 131072u
#define WITH_MASK 262144u
#define WITHOUT_POSITIONS 524288u
#define WITH_LENGTH 1048576u /* of a row, as its norm */
#define WITH_ALTERNATION 2097152u
/* Its top bits hold the types of a cache, in five bits each. */
#define KEY_TYPE_SHIFT 22u
#define VALUE_TYPE_SHIFT 27u

/* clang-format off */
#define TENSOR_4D(U, name) TENSOR(U, name) U(name##_s3)
#define ANY_STRIDES(U, name) TENSOR_4D(U, name) U(name##_s0)
#define REPEATED(U, name) ANY_STRIDES(U, name) U(name##_n0) U(name##_n1) U(name##_n2) U(name##_n3)
/* `row_count` is the product of the three outer axes. */
#define ROW_SHAPE(U) U(columns) U(n1) U(n2) U(row_count)
/* Pair i makes first * ratio^i turns a position; each is the sum of two floats. */
#define ROTATION(U, F) U(dimensions) U(factors_at) F(first_high) F(first_low) F(ratio_high) F(ratio_low)
#define ROW_PARTS(U) \
    U(options) ROW_SHAPE(U) U(parts) TENSOR_4D(U, input) TENSOR_4D(U, output) U(summaries_at)
#define TOKEN_PLACES(U) U(positions_at) U(sequences_at) U(capacity) U(sequence_count)
#define KV_CACHE(U) TENSOR_4D(U, key_cache) TENSOR_4D(U, value_cache) TOKEN_PLACES(U)
/* Zero for a cache with no pages, or else their number above five bits for the log of their size. */
#define PAGING(U) U(paging)
/* clang-format on */

#endif
