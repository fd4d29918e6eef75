/* clang-format off */
/* X(gpuhal_elementwise_kind's name, its value, what `b` is, the result). `b` is a SECOND input,
 * an OPTIONAL one that defaults to 1, or the SCALE. */
#define ELEMENTWISE_FUNCTIONS(X) \
    X(ADD, 0u, SECOND, a + b) \
    X(MULTIPLY, 1u, SECOND, a * b) \
    X(SCALE, 2u, SCALE, a * b) \
    X(SILU, 3u, OPTIONAL, activate(a, false) * b) \
    X(GELU, 4u, OPTIONAL, activate(a, true) * b)

#define elementwise_buffers(B) B(input) B(second) B(output)
#define elementwise_scalars(U, F) \
    U(options) U(kind) U(columns) U(rows) TENSOR(U, input) TENSOR(U, second) U(second_s0) \
    TENSOR(U, output) F(scale)
/* clang-format on */
