/* Timeouts and timestamps, as drivers take and give them. */
#ifndef GHAL_TIMING_H
#define GHAL_TIMING_H

#include "platform/clock.h"
#include "platform/numbers.h"

#include <stdbool.h>

/* For a driver whose waits take no timeout: sleeps a moment between two looks. Returns false once
 * the deadline has passed. */
static inline bool ghal_pause_until(uint64_t deadline) {
    enum { POLL_NANOSECONDS = 20000 };
    uint64_t now = ghal_now();
    if (now < deadline)
        ghal_sleep(ghal_min(deadline - now, POLL_NANOSECONDS));
    return now < deadline;
}

/* For one that adds the time now to any timeout but UINT64_MAX, a sum that must not overflow. */
static inline uint64_t ghal_driver_timeout(uint64_t timeout) {
    return timeout > INT64_MAX / 2 ? UINT64_MAX : timeout;
}

/* Between two readings of a counter that wraps at `bits`; zero bits stand for all 64. */
static inline int64_t ghal_ticks_between(uint64_t start, uint64_t end, uint32_t bits) {
    uint32_t unused = bits && bits < 64 ? 64 - bits : 0;
    return (int64_t)((end - start) << unused) >> unused;
}

#endif
