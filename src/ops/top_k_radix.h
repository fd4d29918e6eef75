/* Top-k for any k: a radix selection of each row's best, and a merge sort of those. */
#ifndef GHAL_TOP_K_RADIX_H
#define GHAL_TOP_K_RADIX_H

#include "ops/launch.h"

/* The operands have been checked. `values` may be absent. */
gpuhal_status ghal_top_k_by_radix(const ghal_op *op, const ghal_tensor *input,
                                  const ghal_tensor *ids, const ghal_tensor *values);

#endif
