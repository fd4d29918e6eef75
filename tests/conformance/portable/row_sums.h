/* Decodes a weight that is neither its first binding nor its first scalars. */
#include "../portable_shared.h"

#define row_sums_buffers(B) B(factors) B(source) B(output)
#define row_sums_scalars(U, F) U(output_at) SOURCE_WEIGHT(U, F) F(bias)

KERNEL(row_sums) {
    SUM_ROW
}
