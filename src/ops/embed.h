/* A checked lookup. */
#ifndef GHAL_EMBED_H
#define GHAL_EMBED_H

#include "ops/dialect.h"

typedef struct ghal_embed {
    const gpuhal_weight_info *table;
    ghal_tensor ids;
    ghal_tensor output;
} ghal_embed;

#endif
