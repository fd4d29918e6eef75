/* clang-format off */
#define softmax_buffers(B) B(input) B(output) B(summaries)
#define softmax_scalars(U, F) ROW_PARTS(U) F(scale)
/* clang-format on */
