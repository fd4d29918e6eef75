/* The signature and the tiles of the tuned attention kernels, as interface.h has the others'. */
#ifndef GPUHAL_CUDA_OPS_ATTENTION_INTERFACE_H
#define GPUHAL_CUDA_OPS_ATTENTION_INTERFACE_H

#include "backends/cuda/ops/interface.h"

/* A row is one head of one token. The `rows` of a kv head come in bands of `band_rows`, and no
 * thread block takes rows of two bands. The grid is tiles of rows, kv heads, and splits of the
 * positions. With several splits, `output` gets each one's weighted sums, its largest score as a
 * power of two, and its total weight. `bounds` is the lengths, or the mask's summary. With pages,
 * `mask` is their table. A cache's strides are in 16-bit words. Decoding lets the next kernel start
 * when `release_span` positions are left, or with zero at once. */
/* clang-format off */
#define attend_buffers(B) \
    B(queries) B(keys) B(values) B(positions) B(sequences) B(bounds) B(mask) B(sinks) B(log_sums) \
    B(output)
#define attend_scalars(U, F) \
    U(options) U(key_size) U(value_size) U(key_bytes) U(value_bytes) U(heads_per_kv) U(rows) \
    U(band_rows) U(window) U(capacity) U(sequence_count) PAGING(U) U(keys_s1) U(keys_s2) \
    U(keys_s3) U(values_s1) U(values_s2) U(values_s3) U(bounds_s1) U(mask_s1) U(queries_s1) \
    U(queries_s2) U(output_s1) U(output_s2) U(log_sums_s1) U(early_rounds) U(release_span) F(scale) \
    F(soft_cap) F(alibi)
/* clang-format on */
DECLARE_GRID_SCALARS(attend)

/* A bit of `options`: the cache is long and is read once, so it is the first to leave the L2 cache.
 */
#define STREAMS_CACHE 4u

/* Decoding. Each warp takes a step of positions at a time, and has a slot for its keys and one for
 * its values, unless those are part of the keys. The queries have a slot too, and so have the rows
 * that a cluster's blocks send each other. */
enum { DECODE_ROWS = 8, DECODE_STEP = 16 };
#define DECODE_WARPS(size, major) (((size) > 128 ? 4u : 8u) >> ((major) < 8))
#define DECODE_SLOT(size) (DECODE_STEP * (2u * (size) + 16u))

/* A prompt. A tile is in positions. With wgmma it is larger, and keys have a stage more. */
enum { PROMPT_THREADS = 384, PROMPT_ROWS = 128, PROMPT_VALUE_STAGES = 2 };
#define PROMPT_TILE(size, is_large) ((size) > 128 ? 32u : (is_large) ? 128u : 64u)
#define PROMPT_KEY_STAGES(is_large) (2u + (is_large))
#define PROMPT_STATIC_SHARED(is_large) ((3u + (is_large)) << 10)
/* The halves of a query that are in shared memory: the smaller, or both. */
#define PROMPT_SHARED_HALVES(size) ((size) > 128 ? 2u : 1u)

/* A warp joins the splits of a run of one row's elements. */
enum { JOIN_WARPS = 4, JOIN_RUN = 64, MOST_SPLITS = 64 };

#endif
