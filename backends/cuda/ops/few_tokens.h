/* The signature of the matmul for a few tokens, and the layout of its shared memory. */
#ifndef GPUHAL_CUDA_OPS_FEW_TOKENS_H
#define GPUHAL_CUDA_OPS_FEW_TOKENS_H

#include "backends/cuda/ops/interface.h"

enum {
    FEW_CHUNK_COLUMNS = 256, /* a warp's */
    FEW_TILE_ROWS = 16,      /* with a gate, the last 8 are the gate's */
    FEW_MOST_STAGES = 3,     /* more in flight only stalls the warps that ask */
    FEW_UNPACKED_TOKENS = 4, /* more go through few_pack, as each thread block reads them all */
    FEW_PACKED_BYTES = 8320, /* a chunk of 8 tokens */
    FEW_MOST_PAIRS = 256,    /* of a token and a slot, with experts */
    FEW_EXPERT_BITS = 10,
    FEW_ADDED_SPLITS = 8,    /* the most that few_add_splits takes */
    FEW_SMALL_THREADS = 128, /* of few_pack and few_finish */
};

#define WITH_PACKED_INPUT (1u << 20)
#define WITH_CODEBOOK (1u << 21)
#define WITH_PACING (1u << 22) /* of the first tile, while few_pack runs */

/* The most warps, for so many times 8 tokens. Their registers hold the input. */
#define FEW_WARPS(octets) ((octets) < 4 ? 16u : 8u)

/* Shared memory starts with barriers, a few_target and a tile's row_units, and then each warp has a
 * warp_memory. */
#define FEW_TARGET_AT 32u
#define FEW_UNITS_AT 96u
#define FEW_WARPS_AT 352u
#define FEW_WARP_BYTES(octets) (((octets) == 1 ? 2336u : 1024u * (octets)) + 32u * (octets))

/* A thread block's record has for each token its rows' sums, and then the sum of its squares. It is
 * whole sectors, since the L2 cache is slow to write part of one. */
#define FEW_RECORD_FLOATS(tiles) ((tiles)*FEW_TILE_ROWS + 8u)

#define FEW_FLOAT_TYPES(X) X(F16, f16) X(BF16, bf16) X(F32, f32)

/* X(NAME, name, bytes of codebook), for the quantised types that have no unpacker. */
/* clang-format off */
#define FEW_OTHER_TYPES(X) \
    X(IQ1_S, iq1_s, 16384) X(IQ1_M, iq1_m, 16384) X(IQ2_XXS, iq2_xxs, 2048) \
    X(IQ2_XS, iq2_xs, 4096) X(IQ2_S, iq2_s, 8192) X(IQ3_XXS, iq3_xxs, 1024) X(IQ3_S, iq3_s, 2048) \
    X(TQ1_0, tq1_0, 0) X(TQ2_0, tq2_0, 0) X(Q1_0, q1_0, 0) X(Q2_0, q2_0, 0) X(NVFP4, nvfp4, 0) \
    X(F8_E4M3, f8_e4m3, 0)
/* clang-format on */

/* `pitch` parts the rows of a stage of the ring. */
typedef struct few_weight {
    unsigned char type, stages;
    unsigned short chunk_bytes, pitch, end_block;
    u32 rows, output_stride;
    float scale;
} few_weight;

/* Up to 8 pairs that have one expert, a byte each. An id outside the stack counts as `experts`. */
typedef struct few_group {
    u32 expert, count, pairs[2];
} few_group;

/* The grid is of shares of up to `tiles` tiles, by splits of the columns, by groups of tokens. A
 * split has `chunks`. With several, record_at is in `scratch` rather than in shared memory.
 * few_pack and few_finish have the same signature. With experts, each pair counts as a token. */
/* clang-format off */
#define few_rows_buffers(B) \
    B(input) B(norm_weight) B(residual) B(gate) B(scratch) B(ids) B(weight0) B(bias0) \
    B(output0) B(weight1) B(bias1) B(output1) B(weight2) B(bias2) B(output2)
#define few_rows_scalars(U, F) \
    few_weight matrices[MAX_MATRICES]; \
    U(options) U(columns) U(tokens) U(tiles) U(splits) U(chunks) U(input_stride) \
    U(residual_stride) U(record_at) U(codebook_at) U(ring_at) F(gate_scale) F(epsilon) \
    unsigned short slots, experts; \
    U(ids_stride) U(input_slot_stride) U(groups_at)
/* clang-format on */
DECLARE_GRID_SCALARS(few_rows)

#endif
