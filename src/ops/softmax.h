/* A checked softmax. */
#ifndef GHAL_SOFTMAX_H
#define GHAL_SOFTMAX_H

#include "ops/dialect.h"

typedef struct ghal_softmax {
    float scale;
    ghal_tensor input;
    ghal_tensor output;
} ghal_softmax;

#endif
