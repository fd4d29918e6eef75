/* clang-format off */
#define top_k_buffers(B) B(input) B(labels) B(ids) B(values)
#define top_k_scalars(U, F) \
    U(options) U(columns) U(parts) U(k) U(input_at) U(input_s1) U(labels_at) U(ids_at) U(ids_s1) \
    U(values_at) U(values_s1)

/* Both take a row's `count` candidates in runs of `run`; see candidates.h. */
#define top_k_select_buffers(B) B(input) B(labels) B(ids)
#define top_k_select_scalars(U, F) \
    U(options) U(count) U(run) U(k) U(input_at) U(input_s1) U(labels_at) U(ids_at) U(ids_s1)
#define top_k_merge_buffers(B) top_k_select_buffers(B) B(values)
#define top_k_merge_scalars(U, F) top_k_select_scalars(U, F) U(values_at) U(values_s1)
/* clang-format on */
