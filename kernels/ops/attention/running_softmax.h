/* For the kernels whose workgroup takes one head of one token, a tile of positions at a time. */
#ifndef GPUHAL_OPS_RUNNING_SOFTMAX_H
#define GPUHAL_OPS_RUNNING_SOFTMAX_H

#define WEIGHTED_SUM(i) shared_floats[i]
#define SCORE(i) shared_floats[512u + (i)]

/* Turns a tile's `count` scores into weights, given the thread's `tile_largest`. Updates `largest`
 * and `total`, and declares the `fade` of the sums so far. */
#define WEIGH_TILE()                                \
    tile_largest = group_max(tile_largest);         \
    float fade = float_exp(largest - tile_largest); \
    largest = tile_largest;                         \
    float tile_total = 0.0f;                        \
    EACH (j, 0u, count) {                           \
        SCORE(j) = float_exp(SCORE(j) - largest);   \
        tile_total += SCORE(j);                     \
    }                                               \
    total = total * fade + group_sum(tile_total);   \
    group_barrier()

#endif
