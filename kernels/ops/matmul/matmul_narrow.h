/* Tiles of 32 tokens, for experts and for small batches. */
#include "tiles.h"

#define SIDE 4u
#define GROUPED HAS(WITH_IDS)

KERNEL_SHARING(matmul_narrow, STAGED_FLOATS) {
    MULTIPLY_TILE
}

#undef SIDE
#undef GROUPED
