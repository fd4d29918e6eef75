#ifndef GPUHAL_OPS_BUTTERFLIES_H
#define GPUHAL_OPS_BUTTERFLIES_H

/* Transforms each run of `size` among the first `count` of shared_floats, which a barrier has made
 * visible. Each stage is orthonormal, so that no sum outgrows the run's length. */
#define HADAMARD_OF_SHARED(count, size)                           \
    for (u32 apart = 1u; apart < (size); apart *= 2u) {           \
        EACH (pair, 0u, (count) / 2u) {                           \
            u32 lower = 2u * pair - (pair & (apart - 1u));        \
            float a = shared_floats[lower] * 0.70710678f;         \
            float b = shared_floats[lower + apart] * 0.70710678f; \
            shared_floats[lower] = a + b;                         \
            shared_floats[lower + apart] = a - b;                 \
        }                                                         \
        group_barrier();                                          \
    }

#endif
