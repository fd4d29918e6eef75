/* A launcher whose names come from the command line, to show that a wrong one fails to compile. */
#include "ops/dialect.h"

#ifndef BINDING
#define BINDING input
#endif
#ifndef SCALAR
#define SCALAR columns
#endif
#ifndef KERNEL
#define KERNEL softmax
#endif

#define BIND(name) GHAL_BIND(&launch, name, tensor, READ)

gpuhal_status launch_softmax(const ghal_op *op, const ghal_tensor *tensor);

gpuhal_status launch_softmax(const ghal_op *op, const ghal_tensor *tensor) {
    softmax_launch launch = {op, .args = {.SCALAR = 1}};
    BIND(BINDING);
    return GHAL_LAUNCH_PORTABLE(&launch, KERNEL, 1);
}
