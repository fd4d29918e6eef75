/* The types that take the quickest matvec. Each costs the driver time to compile, so these are the
 * commonest of those that have an unpacker. */
#ifndef GPUHAL_INTEGER_TYPES_H
#define GPUHAL_INTEGER_TYPES_H

#include "kernels/formats/unpackers.h"

#define INTEGER_TYPES(X) X(Q4_0, q4_0) X(Q8_0, q8_0) X(Q4_K, q4_k) X(Q6_K, q6_k)

#endif
