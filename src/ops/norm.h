/* A checked norm. */
#ifndef GHAL_NORM_H
#define GHAL_NORM_H

#include "ops/dialect.h"

typedef struct ghal_norm {
    gpuhal_norm_kind kind;
    float epsilon;
    ghal_tensor input;
    ghal_tensor output;
    ghal_tensor weight;
    ghal_tensor bias;
} ghal_norm;

/* `summaries` is ghal_summaries_of the input, in the op's scratch memory. */
gpuhal_status ghal_portable_norm(const ghal_op *op, const ghal_norm *norm,
                                 const ghal_tensor *summaries);

#endif
