#define HADAMARD_SPAN 512u /* the elements that a workgroup takes, and so the longest row */

/* clang-format off */
#define hadamard_buffers(B) B(input) B(output)
#define hadamard_scalars(U, F) U(columns) U(row_count) U(input_at) U(input_s1) U(output_at) U(output_s1)
/* clang-format on */
