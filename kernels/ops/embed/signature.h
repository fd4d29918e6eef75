/* clang-format off */
#define embed_buffers(B) B(source) B(ids) B(output)
#define embed_scalars(U, F) \
    ENCODING(U, F) U(columns) U(rows) U(row_bytes) U(first_row) U(row_count) U(ids_at) U(output_at) \
    U(output_s1)
/* clang-format on */
