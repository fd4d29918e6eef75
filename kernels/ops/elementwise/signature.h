/* gpuhal_elementwise_kind */
#define KIND_ADD 0u
#define KIND_SCALE 2u
#define KIND_GELU 4u

/* clang-format off */
#define elementwise_buffers(B) B(input) B(second) B(output)
#define elementwise_scalars(U, F) \
    U(options) U(kind) U(columns) U(rows) TENSOR(U, input) TENSOR(U, second) U(second_s0) \
    TENSOR(U, output) F(scale)
/* clang-format on */
