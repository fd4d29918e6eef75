/* clang-format off */
/* The source's strides are in blocks. The ids are [count, lists, any]. */
#define gather_buffers(B) B(source) B(ids) B(output)
#define gather_scalars(U, F) \
    ENCODING(U, F) U(columns) U(rows) U(count) U(lists) U(source_s1) U(source_s2) U(source_s3) \
    TENSOR(U, ids) TENSOR_4D(U, output)
/* clang-format on */
