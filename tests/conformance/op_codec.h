/* The library's codec on the host, as the ops' tests call it. */
#ifndef TEST_OP_CODEC_H
#define TEST_OP_CODEC_H

#include "support/check.h"

/* Encoding is to F32, F16 or BF16. */
void host_encode(gpuhal_type type, const float *values, void *encoded, uint64_t count);
void host_decode(gpuhal_type type, const void *encoded, float *values, uint64_t count);

#endif
