#define ATTENTION_TILE 128u /* positions */

/* A token's mask summary: the first position that it sees, the end of the last, and whether the
 * mask is anything but zero between. Then a bit for each tile, set if any of it is seen. */
#define MASK_HEADER 3u
#define MASK_TILE 64u
#define F16_HIDDEN 0xfc00u
/* A mask leaves no positions, and the scalars are full, so the summary's stride is here. */
#define SUMMARY_STRIDE positions_at

/* For the same reason, the values' head size is in low bits of `options`. */
#define VALUE_SIZE (args.options & 1023u)

/* A workgroup of the tiled kernel. It has the tokens' count above the splits', in `splits`. */
#define QUERY_ROWS 32u
#define SLICE_COLUMNS 128u
#define TILED_TOKENS_SHIFT 10u

/* The merge's options. */
#define WITH_SINKS 1u
#define WITH_LOG_SUMS 2u

/* A workgroup of the repair takes a `bunch` of at most so many heads. */
#define REPAIRED_HEADS 8u
#define WITH_REPAIRED_SINKS 1024u

/* clang-format off */
/* With several splits, `output` gets each one's weighted sum, largest score and total weight.
 * `bounds` is the lengths, or the mask's summary. With pages, `mask` is their table. */
#define attention_buffers(B) \
    B(queries) B(key_cache) B(value_cache) B(positions) B(sequences) B(bounds) B(mask) B(output)
#define attention_scalars(U, F) \
    U(options) U(head_size) PAGING(U) U(heads) U(heads_per_kv) U(splits) U(window) KV_CACHE(U) U(bounds_at) \
    U(mask_at) U(mask_s1) TENSOR(U, queries) TENSOR(U, output) F(scale) F(soft_cap) F(alibi)

#define attention_tiled_buffers(B) attention_buffers(B)
#define attention_tiled_scalars(U, F) attention_scalars(U, F)

#define attention_merge_buffers(B) B(parts) B(sinks) B(log_sums) B(output)
#define attention_merge_scalars(U, F) \
    U(options) U(head_size) U(heads) U(splits) U(sinks_at) U(log_sums_at) U(log_sums_s1) TENSOR(U, output)

#define attention_repair_buffers(B) \
    B(queries) B(key_cache) B(value_cache) B(bounds) B(mask) B(sinks) B(output)
#define attention_repair_scalars(U, F) \
    U(options) U(head_size) U(heads) U(heads_per_kv) U(bunch) U(capacity) TENSOR_4D(U, key_cache) \
    TENSOR_4D(U, value_cache) U(bounds_at) U(SUMMARY_STRIDE) U(mask_at) U(mask_s1) U(sinks_at) \
    TENSOR(U, queries) TENSOR(U, output) F(scale) F(soft_cap) F(alibi)

#define mask_summary_buffers(B) B(mask) B(summary)
#define mask_summary_scalars(U, F) U(capacity) U(mask_at) U(mask_s1) U(summary_at) U(summary_s1)
/* clang-format on */
