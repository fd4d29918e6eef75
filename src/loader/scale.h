/* The factor that some files keep for NAME.weight in a tensor named NAME.scale. */
#ifndef GHAL_LOADER_SCALE_H
#define GHAL_LOADER_SCALE_H

#include "loader/plan.h"

/* Sets tensor->scale, from the header alone. */
gpuhal_status ghal_find_scale(const ghal_plan *plan, ghal_planned_tensor *tensor);

/* Fails, naming both, if `scale` is one that the loader cannot apply. It may be NULL. */
gpuhal_status ghal_check_scale(const gpuhal_gguf_tensor *weight, const gpuhal_gguf_tensor *scale);

/* The factor is 1 for a scale that is absent or cannot be applied. */
gpuhal_status ghal_read_scale(const gpuhal_gguf *file, const gpuhal_gguf_tensor *scale,
                              float *factor);

#endif
