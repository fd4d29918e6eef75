/* Long rows in parts, as the norm and the softmax take them; see kernels/ops/parts.h. */
#ifndef GHAL_PARTS_H
#define GHAL_PARTS_H

#include "ops/launch.h"

uint32_t ghal_parts_of(const ghal_tensor *input);

/* The scratch memory that the parts need, with no buffer yet. It is empty for rows of one part. */
ghal_tensor ghal_summaries_of(const ghal_tensor *input);

/* Runs a kernel on every part, once or twice. `options` is that field of the launch's scalars. */
gpuhal_status ghal_launch_parts(const ghal_launch *launch, const ghal_kernel *kernel,
                                const ghal_tensor *input, uint32_t *options);
#define GHAL_LAUNCH_PARTS(launch, name, input)                                            \
    ghal_launch_parts(GHAL_ANY_LAUNCH(launch), GHAL_PORTABLE_KERNEL(launch, name), input, \
                      &(launch)->args.options)

#endif
