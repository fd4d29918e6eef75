/* clang-format off */
#define norm_buffers(B) B(input) B(weight) B(bias) B(output) B(summaries)
#define norm_scalars(U, F) ROW_PARTS(U) U(weight_at) U(bias_at) F(epsilon)
/* clang-format on */
