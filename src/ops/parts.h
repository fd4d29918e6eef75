/* Long rows in parts, as the norm and the softmax take them; see kernels/ops/parts.h. */
#ifndef GHAL_PARTS_H
#define GHAL_PARTS_H

#include "ops/launch.h"

uint32_t ghal_parts_of(const ghal_tensor *input);

/* The scratch memory that the parts need, with no buffer yet. It is empty for rows of one part. */
ghal_tensor ghal_summaries_of(const ghal_tensor *input);

/* Runs a kernel on every part, once or twice. `options` is that field of `scalars`. */
gpuhal_status ghal_launch_parts(ghal_launch *launch, ghal_portable which, const ghal_tensor *input,
                                uint32_t *options, void *scalars, uint32_t scalar_size);

#endif
