/* The tuned CUDA kernels' scalars and tile sizes, for the kernels and the code that launches them.
 * Their bindings start at the data itself. Include ops/interface.h first. */
#ifndef GPUHAL_TUNED_CUDA_INTERFACE_H
#define GPUHAL_TUNED_CUDA_INTERFACE_H

enum {
    MAX_MATRICES = 3,
    MATVEC_MAX_WARPS = 32, /* of two thread blocks together */
    MATVEC_DECODING_WARPS = 16,
    MATVEC_RELEASE_BYTES = 150 << 10, /* a block's weights that last through a kernel's start */
    MATVEC_EARLY_RESIDUALS = 96,
    RING_MAX_STAGES = 8,
    INTEGER_SLICE = 2048, /* the columns that one warp multiplies at a time */
    INTEGER_LANE_COLUMNS = INTEGER_SLICE / 32,
};

/* The same in f32: fewer for the widest type, to keep a stage within 2 KiB. */
#define FLOAT_SLICE(weights, bytes) ((weights) > 1 ? 1024u : 2048u / (bytes))

/* A stage has a barrier, then the 16-byte units that hold the slice, then a word that lanes may
 * read but do not use. */
#define STAGE_HEADER 16u
#define STAGE_BYTES(slice_bytes) (STAGE_HEADER + ((slice_bytes) + 15u) / 16u * 16u + 32u)

/* A bit of `options`: matrix 1 is the gate of matrix 0. WITH_GATE is a gate computed already. */
#define WITH_GATE_WEIGHT (1u << 16)
#define WITH_BIAS_OF(matrix) (1u << (17 + (matrix)))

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

typedef struct matvec_args {
    matvec_matrix matrices[MAX_MATRICES];
    u32 options;
    u32 columns; /* those multiplied, of row_columns */
    u32 row_columns;
    u32 slots;
    u32 experts;
    u32 input_s1;
    u32 input_s2;
    u32 residual_s1;
    u32 residual_s2;
    u32 ids_s1;
    u32 sums_at; /* the layout of shared memory, in bytes */
    u32 rings_at;
    u32 rings_size;
    float epsilon;
} matvec_args;

/* Matmul on tensor cores. A thread block multiplies a tile of rows by a tile of tokens, a step of
 * columns at a time, and fetches its rows a chunk of several steps at a time. */
enum {
    MATMUL_THREADS = 256,
    MATMUL_ROWS = 128,
    MATMUL_FEW_TOKENS = 16,
    MATMUL_MANY_TOKENS = 128,
    MATMUL_STEP = 64,
    MATMUL_INPUT_STAGES = 3,
    MATMUL_FINISH_ROWS = 1024,
};

#define MATMUL_CHUNK(weights) ((weights) > 1 ? 256u : 128u)
/* A chunk's room in shared memory: an odd number of 16-byte units, so that rows fall in different
 * banks, with one to spare where rows may start inside a unit. */
#define MATMUL_PITCH(weights, bytes) \
    (((MATMUL_CHUNK(weights) / (weights) * (bytes) + ((bytes) % 16 ? 30u : 0u)) / 16u | 1u) * 16u)

typedef struct matmul_pack_args {
    u32 options;
    u32 columns;
    u32 tile; /* tokens */
    u32 input_stride;
    float epsilon;
} matmul_pack_args;

/* The columns are cut into gridDim.z splits, whose sums go to [split][token][row]. */
typedef struct matmul_tiles_args {
    u32 columns;
    u32 rows;
    u32 tokens;
    u32 split_columns;
} matmul_tiles_args;

typedef struct matmul_finish_args {
    u32 options;
    u32 rows;
    u32 splits;
    u32 residual_stride;
    u32 output_stride;
    float scale;
    float gate_scale;
} matmul_finish_args;

/* Attention on tensor cores takes a tile of rows, each one head of one token, for one kv head. */
enum { ATTENTION_WARPS = 4, ATTENTION_ROWS = 16, ATTENTION_STEP = 16 };

/* A thread block merges a run of one row's elements, and each of its warps some of the splits. */
enum { MERGE_WARPS = 4, MERGE_RUN = 32, ATTENTION_MAX_SPLITS = 64 };

#endif
