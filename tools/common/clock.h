/* Time. */
#ifndef CLI_CLOCK_H
#define CLI_CLOCK_H

#include <stdint.h>

/* Seconds on a monotonic clock. */
double cli_now(void);

static inline uint64_t cli_nanoseconds(uint32_t seconds) {
    return seconds * UINT64_C(1000000000);
}

#endif
