/* The tuned CUDA kernels' signatures and tile sizes, for the kernels and the code that launches
 * them. Their bindings start at the data itself. Define u32 first. */
#ifndef GPUHAL_CUDA_OPS_INTERFACE_H
#define GPUHAL_CUDA_OPS_INTERFACE_H

#include "kernels/ops/signatures.h"

/* As DECLARE_SCALARS, but with no `groups`, since these kernels have grids of their own. */
#define DECLARE_GRID_SCALARS(name)               \
    typedef struct name##_args {                 \
        name##_scalars(SCALAR_U32, SCALAR_FLOAT) \
    } name##_args;

enum {
    MAX_MATRICES = 3,
    MATVEC_MAX_WARPS = 32, /* of two thread blocks together */
    MATVEC_DECODING_WARPS = 16,
    MATVEC_RELEASE_BYTES = 150 << 10, /* a block's weights that last through a kernel's start */
    MATVEC_EARLY_RESIDUALS = 96,
    MATVEC_MOST_FOLD = 3,
    RING_MAX_STAGES = 8,
    INTEGER_SLICE = 2048, /* the columns that one warp multiplies at a time */
    INTEGER_LANE_COLUMNS = INTEGER_SLICE / 32,
};

/* The same in f32: fewer for the widest type, to keep a stage within 2 KiB. */
#define FLOAT_SLICE(weights, bytes) ((weights) == 1 && (bytes) == 4 ? 512u : 1024u)

/* A stage has a barrier, then the 16-byte units that hold the slice, then a word that lanes may
 * read but do not use. */
#define STAGE_HEADER 16u
#define STAGE_BYTES(slice_bytes) (STAGE_HEADER + ((slice_bytes) + 15u) / 16u * 16u + 32u)

/* A bit of `options`: matrix 1 is the gate of matrix 0. WITH_GATE is a gate computed already. */
#define WITH_GATE_WEIGHT (1u << 16)
#define WITH_BIAS_OF(matrix) (1u << (17 + (matrix)))
/* The ids are likely to be final before the previous kernel ends, so matvec_folded starts on them.
 */
#define WITH_EARLY_IDS (1u << 20)
/* The top bits of `options` are the log of how many rows go end to end as one. */
#define FOLD_SHIFT 24

/* Consecutive thread blocks share each matrix's rows. Strides are in floats. */
typedef struct matvec_matrix {
    unsigned char type;
    unsigned char block_shift;
    unsigned short block_bytes;
    unsigned short slice_bytes;
    unsigned short end_block;
    u32 rows;
    u32 output_slot_stride;
    u32 output_token_stride;
    float scale;
} matvec_matrix;

/* `columns` are those multiplied, of row_columns. sums_at, rings_at and rings_size lay out shared
 * memory, in bytes. */
/* clang-format off */
#define matvec_buffers(B) \
    B(input) B(norm_weight) B(residual) B(ids) B(gate_values) B(weight0) B(bias0) B(output0) \
    B(weight1) B(bias1) B(output1) B(weight2) B(bias2) B(output2)
#define matvec_scalars(U, F) \
    matvec_matrix matrices[MAX_MATRICES]; \
    U(options) U(columns) U(row_columns) U(slots) U(experts) U(input_s1) U(input_s2) \
    U(residual_s1) U(residual_s2) U(ids_s1) U(sums_at) U(rings_at) U(rings_size) F(epsilon)
/* clang-format on */
DECLARE_GRID_SCALARS(matvec)

/* Matmul on tensor cores. A thread block multiplies a tile of rows, 16 to a warp, by a tile of
 * tokens, a step of columns at a time. A warp fetches its rows a chunk of steps at a time. */
enum {
    MATMUL_THREADS = 256, /* of the kernel that finishes */
    MATMUL_MOST_WARPS = 16,
    MATMUL_MOST_TOKENS = 128,
    MATMUL_PACK_THREADS = 512, /* at most */
    MATMUL_PACK_KEPT = 32,     /* the floats that each holds */
    MATMUL_MOST_STAGES = 8,
    MATMUL_MOST_DEPTH = 4,
    MATMUL_LINE = 128, /* a token's bytes in a step */
    MATMUL_BARRIERS = 2 * MATMUL_MOST_STAGES + 2,
    /* Two teams' barriers and the tokens' table, and room to align the stages after them. */
    MATMUL_HEADER = 16 * (MATMUL_BARRIERS + MATMUL_MOST_TOKENS) + 1024,
    MATMUL_FINISH_ROWS = 1024,
    GROUPING_THREADS = 1024, /* one for each expert, and one for the ids outside the stack */
};

/* A bit of `options`. The kernel before is of the same op and step, so this one need not wait. */
#define WITH_SIBLING (1u << 17)
/* Another: a thread block's warps are two teams, which each take a split of the same rows. */
#define WITH_TEAMS (1u << 18)

/* A chunk of F32, F16 or BF16 is a line. Another's has room to start anywhere in 32 bytes, and a
 * warp's 16 have a gap after each four. */
#define TILE_IS_LINE(weights, bytes) ((weights) == 1 && (bytes) > 1)
#define TILE_CHUNK(weights, bytes) /* in columns */ \
    (TILE_IS_LINE(weights, bytes) ? 128u / (bytes) : (bytes) >= (weights) ? 128u : 256u)
#define TILE_CHUNK_BYTES(weights, bytes) (TILE_CHUNK(weights, bytes) / (weights) * (bytes))
#define TILE_PITCH(weights, bytes) \
    (TILE_IS_LINE(weights, bytes)  \
         ? 128u                    \
         : (TILE_CHUNK_BYTES(weights, bytes) + ((bytes) % 16 ? 61u : 47u)) / 32u * 32u)
#define TILE_STAGE(weights, bytes) \
    (16u * TILE_PITCH(weights, bytes) + (TILE_IS_LINE(weights, bytes) ? 0u : 128u))

/* What the input is packed as: for weights that go straight to the tensor cores, or in f16 for
 * lanes that take 4 or 8 neighbouring columns. */
enum { PACK_F32, PACK_BF16, PACK_F16, PACK_FOURS, PACK_EIGHTS, PACKINGS };

/* clang-format off */
/* With experts, each slot of each token counts as a token, and they are sorted by expert. `groups`
 * holds four words for each tile: its expert, first place and count. Then it holds the token in each
 * place, and each token's place times 8 plus its line in its tile modulo 8. `tile` is in tokens. */
#define GROUPING(U) U(tokens) U(slots) U(experts) U(tile) U(tiles)
#define MEMBERS_AT(args) (4 * (args).tiles)
#define PLACES_AT(args) (MEMBERS_AT(args) + (args).tokens)
#define matmul_group_buffers(B) B(ids) B(groups)
#define matmul_group_scalars(U, F) GROUPING(U) U(ids_s1)

/* `packed` holds lines by step and place, and `scales` undoes each place's scaling. */
#define matmul_pack_buffers(B) B(input) B(norm_weight) B(groups) B(packed) B(scales)
#define matmul_pack_scalars(U, F) \
    U(options) U(packing) U(columns) GROUPING(U) U(input_s1) U(input_s2) F(epsilon)

#define FUSION(U) U(options) U(rows) U(bias_s1) U(residual_s1) U(residual_s2) U(output_s1) U(output_s2)

/* The columns are cut into gridDim.z splits, whose outputs are split_stride apart. The input has
 * `stages` steps in shared memory, and each warp has `depth` chunks. */
#define matmul_tiles_buffers(B) \
    B(weight) B(gate) B(packed) B(scales) B(groups) B(bias) B(residual) B(output)
#define matmul_tiles_scalars(U, F) \
    FUSION(U) GROUPING(U) U(columns) U(split_columns) U(split_stride) U(stages) U(depth) \
    F(scale) F(gate_scale)

/* The sums are by split, token and row, with rows padded to a multiple of 4. */
#define matmul_finish_buffers(B) B(partial) B(gate) B(bias) B(residual) B(ids) B(output)
#define matmul_finish_scalars(U, F) FUSION(U) U(splits) U(slots) U(experts) U(ids_s1)
/* clang-format on */
DECLARE_GRID_SCALARS(matmul_group)
DECLARE_GRID_SCALARS(matmul_pack)
DECLARE_GRID_SCALARS(matmul_tiles)
DECLARE_GRID_SCALARS(matmul_finish)

/* A few lanes share a row of a recurrent state. */
enum {
    RECURRENT_ROWS = 16, /* of a thread block */
    CHUNKED_ROWS = 32,
    RECURRENT_LANES = 8,
    RECURRENT_THREADS = RECURRENT_ROWS * RECURRENT_LANES
};

#define RUN_LENGTH(size) ((size) > 128 ? 8u : 16u) /* tokens */
#define CHUNKED_SHARED(size) \
    (2u * RUN_LENGTH(size) * (2u * (size) + CHUNKED_ROWS) * 4u) /* at least */

/* What a thread holds: of the store, queries; of the norm, fours; of a mask's summary, places. */
enum { STORE_THREADS = 128, STORE_QUERIES = 4 };
enum { NORM_THREADS = 256, NORM_QUADS = 8 };
enum { SUMMARY_THREADS = 640, SUMMARY_PLACES = 16 };

/* A warp routes a token. */
enum { ROUTE_WARPS = 4, ROUTE_MOST_EXPERTS = 512 };

#endif
