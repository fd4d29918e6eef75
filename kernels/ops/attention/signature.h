#define ATTENTION_TILE 128u /* positions */

/* clang-format off */
/* With several splits, `output` gets each one's weighted sum, largest score and total weight. */
#define attention_buffers(B) \
    B(queries) B(key_cache) B(value_cache) B(positions) B(sequences) B(lengths) B(output)
#define attention_scalars(U, F) \
    U(options) U(head_size) U(heads) U(heads_per_kv) U(splits) U(window) KV_CACHE(U) U(lengths_at) \
    TENSOR(U, queries) TENSOR(U, output) F(scale) F(soft_cap)

#define attention_merge_buffers(B) B(parts) B(output)
#define attention_merge_scalars(U, F) U(head_size) U(heads) U(splits) TENSOR(U, output)
/* clang-format on */
