/* With YaRN, ROTATION's `first` rises by the slope for each pair from last_pair back to first_pair.
 */
/* clang-format off */
#define ANGLES(U, F) \
    ROTATION(U, F) U(positions_at) U(positions_s1) U(sections_0_1) U(sections_2_3) F(slope_high) \
    F(slope_low) F(first_pair) F(last_pair) F(magnitude)

#define rope_buffers(B) B(input) B(positions) B(factors) B(output)
#define rope_scalars(U, F) \
    U(options) U(type) U(head_size) U(heads) U(heads_per_group) U(tokens) ANGLES(U, F) \
    TENSOR_4D(U, input) TENSOR_4D(U, output)
#define rope_blocks_buffers(B) rope_buffers(B)
#define rope_blocks_scalars(U, F) rope_scalars(U, F)
/* clang-format on */
