/* Comparing views that an op has accepted, however their ranks and strides are spelt. */
#ifndef GHAL_VIEWS_H
#define GHAL_VIEWS_H

#include "ops/tensor.h"

/* An absent view gives a tensor of zeros. */
ghal_tensor ghal_tensor_of(const gpuhal_view *view);

bool ghal_same_shape(const gpuhal_view *a, const gpuhal_view *b);
/* The same elements of the same buffer, or both absent. */
bool ghal_same_view(const gpuhal_view *a, const gpuhal_view *b);
/* The same elements in order and with no gaps, whatever their shapes. */
bool ghal_same_packed(const gpuhal_view *a, const gpuhal_view *b);

#endif
