/* Random data that is the same on every run and platform. */
#ifndef CLI_RANDOM_H
#define CLI_RANDOM_H

#include <gpuhal/codec.h>

/* Any odd increment gives a sequence of its own. */
#define CLI_KNUTH_INCREMENT UINT64_C(1442695040888963407)

/* Knuth's linear congruential generator, whose high bits are the most random. */
static inline uint64_t cli_random(uint64_t *state, uint64_t increment) {
    return *state = *state * UINT64_C(6364136223846793005) + increment;
}

/* Draws a block's bytes again and again until the root mean square of its `values` is between `low`
 * and `high`, which needs no knowledge of the format. */
gpuhal_status cli_random_block(const gpuhal_type_info *type, double low, double high,
                               uint8_t (*draw)(void *user), void *user, uint8_t *block,
                               float *values);

#endif
