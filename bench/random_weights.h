/* Matrices of any type to multiply by. */
#ifndef BENCH_RANDOM_WEIGHTS_H
#define BENCH_RANDOM_WEIGHTS_H

#include "session.h"

/* Valid blocks, in the session's memory. */
gpuhal_status random_matrix(session *s, const gpuhal_weight_desc *desc, uint8_t **bytes,
                            uint64_t *size);

/* `copies` weights like `desc`, all holding the same random, valid blocks. */
gpuhal_status random_weights(session *s, const gpuhal_weight_desc *desc, uint64_t copies,
                             gpuhal_weight **weights);

#endif
