/* How the tensor-core matmul is cut into thread blocks. */
#ifndef GHAL_CUDA_MATMUL_PLAN_H
#define GHAL_CUDA_MATMUL_PLAN_H

#include "backends/cuda/ops/rules.h"

typedef struct ghal_tile_plan {
    uint32_t tile;  /* in tokens */
    uint32_t tiles; /* with experts, the most that there can be */
    uint32_t warps, teams;
    uint32_t split_columns; /* for a team */
    uint32_t splits;        /* between thread blocks */
    uint32_t stages, depth;
    uint32_t shared_size;
} ghal_tile_plan;

/* Whether the smallest tile fits the device's shared memory. */
bool ghal_tiles_fit(const ghal_op *op, const ghal_matmul *matmul);

/* For `tokens` of the matmul's, with one for each slot. The first plan is for the first product and
 * its gate, and the second for the others. With experts they are the same. */
void ghal_plan_tiles(const ghal_op *op, const ghal_matmul *matmul, uint32_t tokens,
                     ghal_tile_plan plans[2]);

#endif
