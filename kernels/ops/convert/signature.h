#define CONVERT_SPAN 4096u

/* clang-format off */
/* The source's strides are in blocks. */
#define convert_buffers(B) B(source) B(output)
#define convert_scalars(U, F) \
    ENCODING(U, F) U(output_type) U(columns) U(rows) U(source_s1) U(source_s2) TENSOR(U, output)
/* clang-format on */
