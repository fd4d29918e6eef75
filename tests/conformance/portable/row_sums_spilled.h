/* Takes both of the bindings that the library may add: a codebook, and its scalars. */
#include "../portable_shared.h"

#define row_sums_spilled_buffers(B) B(output) B(source) B(factors)
#define row_sums_spilled_scalars(U, F) SOURCE_WEIGHT(U, F) RUN_OF_25(F, w) U(output_at) F(bias)

KERNEL(row_sums_spilled) {
    SUM_ROW
}
