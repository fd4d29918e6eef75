/* The kernels of src/ops/fused.h. To save scalars, a binding with no `_at` starts at its data. */
#define STORED_HEAD_SIZE 256u /* at most */
#define STEP_WINDOW 4u        /* a convolution's, at most */
#define STEP_STATE_SIZE 128u  /* at most */
#define STEP_LANES 16u        /* the threads that share a row of a state */

/* Options of the store, and of the steps. */
#define WITH_KEY_NORM 1u
#define WITH_QUERY_NORM 2u
#define WITH_SILU 1u
#define WITH_UNIT_KEYS 1u
#define WITH_SOFTPLUS 2u
#define WITH_LOGISTIC 4u

/* clang-format off */
/* `head_counts` has the kv heads under the queries', and `transforms` the size of the keys' Hadamard
 * transform under that of the values'. Each takes 16 bits. The tables' rows are packed. */
#define head_store_buffers(B) \
    B(queries) B(keys) B(values) B(query_norm) B(key_norm) B(positions) B(factors) B(key_cells) \
    B(value_cells) B(turned) B(key_table) B(value_table)
#define head_store_scalars(U, F) \
    U(options) U(head_size) U(head_counts) U(heads_per_group) U(transforms) U(capacity) ANGLES(U, F) \
    U(queries_s1) U(queries_s2) U(keys_s1) U(keys_s2) U(values_s2) F(epsilon)

#define conv_step_buffers(B) B(input) B(weights) B(ids) B(states) B(final_states) B(output)
#define conv_step_scalars(U, F) \
    U(options) U(window) U(channels) U(tokens) U(row_count) TENSOR(U, input) U(weights_at) U(weights_s1) \
    U(ids_at) U(states_at) U(states_s1) U(state_count) U(final_states_at) U(final_states_s1) TENSOR(U, output)

/* The queries and keys have the same strides. */
#define delta_step_buffers(B) \
    B(values) B(queries) B(keys) B(gates) B(rates) B(betas) B(ids) B(states) B(final_states) B(output)
#define delta_step_scalars(U, F) \
    U(options) U(size) U(head_size) U(heads) U(key_heads) U(values_at) U(values_s1) U(values_s3) \
    U(queries_at) U(keys_at) U(keys_s1) U(keys_s3) U(gates_at) U(rates_at) U(betas_at) U(ids_at) U(states_at) \
    U(states_s1) U(state_count) U(final_states_at) U(final_states_s1) U(output_at) U(output_s3) F(scale) F(epsilon)

#define gated_norm_buffers(B) B(input) B(weight) B(gate) B(output)
#define gated_norm_scalars(U, F) U(columns) U(input_at) U(weight_at) U(gate_at) U(output_at) F(epsilon)
/* clang-format on */
