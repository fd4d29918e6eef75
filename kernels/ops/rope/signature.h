/* clang-format off */
#define rope_buffers(B) B(input) B(positions) B(factors) B(output)
#define rope_scalars(U, F) \
    U(options) U(head_size) U(heads) U(heads_per_group) ROTATION(U, F) U(positions_at) \
    TENSOR(U, input) TENSOR(U, output)
/* clang-format on */
