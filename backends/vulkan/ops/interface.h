/* What the tuned Vulkan kernels and the code that launches them agree on. */
#ifndef GPUHAL_VULKAN_OPS_INTERFACE_H
#define GPUHAL_VULKAN_OPS_INTERFACE_H

#include "kernels/ops/signatures.h"

/* The columns that a thread multiplies at once. A row is a whole number of these pieces. */
#define PIECE 64u
#define UNIT 32u /* those that units.glsl unpacks at once */

/* The quantised activations are in workgroup memory: two bytes a column, and two floats for
 * every 32. */
#define INPUT_UNIT 4096u /* columns */
#define INPUT_UNIT_SIZE (INPUT_UNIT * 2u + INPUT_UNIT / 4u)
#define MOST_SUBGROUPS 32u /* a workgroup */
#define MATVEC_OTHER_SHARED_SIZE (320u + 8u * MOST_SUBGROUPS)

/* The matvec's VARIANT has four bits for each matrix's type, zero if it is absent, and these. */
#define MATRICES 3u
#define MATVEC_GATED 0x1000u
#define MATVEC_PAIRED 0x2000u /* a workgroup takes two tokens, which share each load of weights */
#define MATVEC_KEEPS_SUBNORMALS 0x4000u /* the device's own conversion from f16 does */
#define MATVEC_NORMED 0x8000u
#define MATVEC_UNITS_SHIFT 16u    /* 4 bits: the units that hold the activations, less one */
#define MATVEC_HALVINGS_SHIFT 20u /* 2 bits: from a subgroup to the team that takes a row */
#define MATVEC_TYPE_SHIFT 24u     /* a module of one type has it here, and a 1 for each matrix */
#define MATVEC_MOST_UNITS 16u
#define MATVEC_MOST_HALVINGS 2u

#define WITH_BIAS_OF(matrix) (0x10000u << (matrix))
#define WITH_ODD_TOKEN 0x80000u /* the last pair has only its first */

/* The grid is the matrices' workgroups, one matrix after another, by slots by tokens or pairs. A
 * pass is one slot of one token; the outputs and the residual have one stride, from pass to pass.
 */
/* clang-format off */
#define matvec_buffers(B) \
    B(input) B(norm_weight) B(residual) B(ids) B(gate) B(source0) B(bias0) B(output0) B(source1) \
    B(bias1) B(output1) B(source2) B(bias2) B(output2)
#define matvec_scalars(U, F) \
    U(options) U(columns) U(row_columns) U(experts) F(epsilon) TENSOR(U, input) \
    U(norm_weight_at) U(residual_at) U(residual_stride) U(ids_at) U(ids_s1) U(gate_at) \
    U(end_group[MATRICES - 1u]) U(rows[MATRICES]) U(source_at[MATRICES]) U(bias_at[MATRICES]) \
    U(output_at[MATRICES]) U(output_stride[MATRICES])

#define matvec_floats_buffers(B) B(source) B(input) B(norm_weight) B(bias) B(output)
#define matvec_floats_scalars(U, F) \
    U(options) U(columns) F(epsilon) U(source_at) U(input_at) U(norm_weight_at) U(bias_at) \
    U(output_at)
/* clang-format on */

/* Attention has the portable kernel's signature. A cluster of lanes takes a position,
 * and each of them some chunks of 8 of the head's elements. It loads `depth` positions at once. */
#define ATTENTION_VARIANT(cluster, chunks, depth) ((cluster) | (chunks) << 8 | (depth) << 12)
#define ATTENTION_MASKED 0x10000u
#define ATTENTION_PAGED 0x20000u
#define ATTENTION_SLOPED 0x40000u /* by ALiBi */
#define ATTENTION_CAPPED 0x80000u
#define ATTENTION_KEY_SHIFT 20u /* the caches' types */
#define ATTENTION_VALUE_SHIFT 26u
#define ATTENTION_MOST_CHUNKS 512u /* a workgroup */
#define ATTENTION_SHARED_SIZE (ATTENTION_MOST_CHUNKS * 40u)

/* The scalars are full, but the kernel with sinks has no splits to count. */
#define attention_sinks_buffers(B) attention_buffers(B) B(sinks)
#define attention_sinks_scalars(U, F) attention_scalars(U, F)
#define SINKS_AT splits

/* The recurrent kernels have the portable ones' signatures too. A cluster of lanes keeps a row of
 * the state, and each of them some quads of it. */
#define RECURRENT_VARIANT(cluster, quads) ((cluster) | (quads) << 8)
#define RECURRENT_ONE_RATE 0x10000u /* a head's elements fade alike */
#define RECURRENT_THREADS 128u
#define RECURRENT_RUN 8u /* the tokens that are in workgroup memory at once */
#define RECURRENT_SHARED_SIZE(size) (RECURRENT_RUN * (12u * (size) + RECURRENT_THREADS + 8u))

/* The route's VARIANT is the experts that each lane of a subgroup keeps. */
#define ROUTE_MOST_KEPT 16u

/* The elementwise kernel's is the kind, or this. */
#define ELEMENTWISE_COPY 255u

/* The norm's is the quads that each thread keeps. */
#define NORM_MOST_KEPT 4u

#endif
