#define MOST_SLOTS 64u
#define MOST_GROUPS 64u
/* The columns that a thread of the weighted sum takes. */
#define SUM_RUN(threads) ((threads) == 1u ? 8u : 1u)

/* The route's options, beside WITH_BIAS. */
#define WITH_SIGMOID 2u
#define WITH_UNIT_SUM 4u

/* clang-format off */
#define route_buffers(B) B(logits) B(bias) B(ids) B(weights)
#define route_scalars(U, F) \
    U(options) U(experts) U(slots) U(group_size) U(kept_groups) U(logits_at) U(logits_s1) U(bias_at) \
    U(ids_at) U(ids_s1) U(weights_at) U(weights_s1) F(scale)

#define weighted_sum_buffers(B) B(input) B(weights) B(addend) B(output)
#define weighted_sum_scalars(U, F) \
    U(options) U(columns) U(slots) U(row_count) TENSOR(U, input) U(weights_at) U(weights_s1) \
    U(addend_at) U(addend_s1) U(output_at) U(output_s1)
/* clang-format on */
