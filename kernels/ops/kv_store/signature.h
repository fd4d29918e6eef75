/* clang-format off */
#define kv_store_buffers(B) \
    B(keys) B(values) B(positions) B(sequences) B(factors) B(queries) B(key_cache) B(value_cache)
#define kv_store_scalars(U, F) \
    U(options) U(head_size) U(kv_heads) U(query_heads) ROTATION(U, F) KV_CACHE(U) TENSOR(U, keys) \
    TENSOR(U, values) TENSOR(U, queries)
/* clang-format on */
