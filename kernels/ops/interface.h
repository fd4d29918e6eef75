/* Each portable kernel's bindings and scalars, for the kernels and for the code that launches them.
 *
 * <kernel>_buffers lists the bindings in order. <kernel>_scalars lists u32 (U) and float (F)
 * fields. A tensor is the index of its first element in its binding, and its strides in elements.
 */
#ifndef GPUHAL_OPS_INTERFACE_H
#define GPUHAL_OPS_INTERFACE_H

/* X(kernel, whether it decodes weights) */
#define PORTABLE_KERNELS(X) \
    X(matmul, 1)            \
    X(embed, 1)             \
    X(convert, 1)           \
    X(norm, 0)              \
    X(softmax, 0)           \
    X(elementwise, 0)       \
    X(top_k, 0)             \
    X(top_k_select, 0)      \
    X(top_k_merge, 0)       \
    X(rope, 0)              \
    X(kv_store, 0)          \
    X(attention, 0)         \
    X(attention_merge, 0)

/* The threads of a workgroup on a GPU, and the floats that they share. */
#define PORTABLE_THREADS 128u
#define SHARED_FLOATS 640u

/* The elements that one workgroup of a pointwise kernel covers. */
#define POINTWISE_SPAN 1024u
#define CONVERT_SPAN 4096u
#define MATMUL_TOKENS 4u

/* Mesa's llvmpipe, behind lavapipe and other software devices, silently ends a thread's loops after
 * 65,535 turns in all. So a workgroup gets at most so many columns of a row, or cache positions. */
#define LONGEST_RUN 262144u
#define LONGEST_SPLIT 8192u
#define SUMMARY_FLOATS 3u

/* Bits of `options`. */
#define WITH_BIAS 1u
#define WITH_WEIGHT 2u
#define WITH_RESIDUAL 4u
#define WITH_GATE 8u
#define WITH_GELU 16u
#define WITH_IDS 32u
#define WITH_MEAN 64u
#define WITH_SECOND 128u
#define WITH_VALUES 256u
#define WITH_FACTORS 512u
#define WITH_NEOX 1024u
#define WITH_SEQUENCES 2048u
#define WITH_LENGTHS 4096u
#define WITH_FUTURE 8192u
#define WITH_PARTS 16384u
#define WITH_SUMMARY_OUT 32768u
#define WITH_SUMMARIES 65536u

/* gpuhal_elementwise_kind, and the gpuhal_type ids of convert's outputs. */
#define KIND_ADD 0u
#define KIND_SCALE 2u
#define KIND_GELU 4u
#define OUTPUT_F32 0u
#define OUTPUT_F16 1u

/* clang-format off */
#define TENSOR(U, name) U(name##_at) U(name##_s1) U(name##_s2)
#define CACHE(U, name) TENSOR(U, name) U(name##_s3)
/* `source_at` is in bytes. A block holds 1 << block_shift weights. */
#define ENCODING(U, F) U(type) U(block_shift) U(block_bytes) U(source_at) F(scale)
/* Pair i makes first * ratio^i turns a position; each is the sum of two floats. */
#define ROTATION(U, F) U(dimensions) U(factors_at) F(first_high) F(first_low) F(ratio_high) F(ratio_low)
#define ROW_PARTS(U) \
    U(options) U(columns) U(rows) U(parts) TENSOR(U, input) TENSOR(U, output) U(summaries_at)
#define PLACES(U) \
    CACHE(U, key_cache) CACHE(U, value_cache) U(positions_at) U(sequences_at) U(capacity) U(sequence_count)

#define matmul_buffers(B) B(source) B(input) B(bias) B(gate) B(residual) B(ids) B(output)
#define matmul_scalars(U, F) \
    ENCODING(U, F) U(options) U(columns) U(rows) U(tokens) U(slots) U(experts) U(row_bytes) \
    U(first_row) U(row_count) U(group_rows) TENSOR(U, input) TENSOR(U, output) TENSOR(U, residual) \
    U(bias_at) U(bias_s1) U(gate_at) U(ids_at) U(ids_s1)

#define embed_buffers(B) B(source) B(ids) B(output)
#define embed_scalars(U, F) \
    ENCODING(U, F) U(columns) U(rows) U(row_bytes) U(first_row) U(row_count) U(ids_at) U(output_at) \
    U(output_s1)

/* The source's strides are in blocks. */
#define convert_buffers(B) B(source) B(output)
#define convert_scalars(U, F) \
    ENCODING(U, F) U(output_type) U(columns) U(rows) U(source_s1) U(source_s2) TENSOR(U, output)

#define norm_buffers(B) B(input) B(weight) B(bias) B(output) B(summaries)
#define norm_scalars(U, F) ROW_PARTS(U) U(weight_at) U(bias_at) F(epsilon)

#define softmax_buffers(B) B(input) B(output) B(summaries)
#define softmax_scalars(U, F) ROW_PARTS(U) F(scale)

#define elementwise_buffers(B) B(input) B(second) B(output)
#define elementwise_scalars(U, F) \
    U(options) U(kind) U(columns) U(rows) TENSOR(U, input) TENSOR(U, second) U(second_s0) \
    TENSOR(U, output) F(scale)

#define top_k_buffers(B) B(input) B(labels) B(ids) B(values)
#define top_k_scalars(U, F) \
    U(options) U(columns) U(parts) U(k) U(input_at) U(input_s1) U(labels_at) U(ids_at) U(ids_s1) \
    U(values_at) U(values_s1)

/* Both take a row's `count` candidates in runs of `run`; see candidates.h. */
#define top_k_select_buffers(B) B(input) B(labels) B(ids)
#define top_k_select_scalars(U, F) \
    U(options) U(count) U(run) U(k) U(input_at) U(input_s1) U(labels_at) U(ids_at) U(ids_s1)
#define top_k_merge_buffers(B) top_k_select_buffers(B) B(values)
#define top_k_merge_scalars(U, F) top_k_select_scalars(U, F) U(values_at) U(values_s1)

#define rope_buffers(B) B(input) B(positions) B(factors) B(output)
#define rope_scalars(U, F) \
    U(options) U(head_size) U(heads) U(heads_per_group) ROTATION(U, F) U(positions_at) \
    TENSOR(U, input) TENSOR(U, output)

#define kv_store_buffers(B) \
    B(keys) B(values) B(positions) B(sequences) B(factors) B(queries) B(key_cache) B(value_cache)
#define kv_store_scalars(U, F) \
    U(options) U(head_size) U(kv_heads) U(query_heads) ROTATION(U, F) PLACES(U) TENSOR(U, keys) \
    TENSOR(U, values) TENSOR(U, queries)

/* With several splits, `output` gets each one's weighted sum, largest score and total weight. */
#define attention_buffers(B) \
    B(queries) B(key_cache) B(value_cache) B(positions) B(sequences) B(lengths) B(output)
#define attention_scalars(U, F) \
    U(options) U(head_size) U(heads) U(heads_per_kv) U(splits) U(window) PLACES(U) U(lengths_at) \
    TENSOR(U, queries) TENSOR(U, output) F(scale) F(soft_cap)

#define attention_merge_buffers(B) B(parts) B(output)
#define attention_merge_scalars(U, F) U(head_size) U(heads) U(splits) TENSOR(U, output)
/* clang-format on */

/* The block of scalars, in dialects that have structs. `groups` is the number of workgroups. */
#define SCALAR_U32(name) u32 name;
#define SCALAR_FLOAT(name) float name;
#define DECLARE_SCALARS(name, decodes)           \
    typedef struct name##_args {                 \
        u32 groups;                              \
        name##_scalars(SCALAR_U32, SCALAR_FLOAT) \
    } name##_args;

#endif
