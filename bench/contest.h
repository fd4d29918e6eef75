/* Timing the library in turn with a ceiling and with ggml, so that noise falls on all alike. */
#ifndef BENCH_CONTEST_H
#define BENCH_CONTEST_H

#include "bench.h"

enum { CONTEST_MAX_ROUNDS = 31 };

typedef enum contender { OURS, CEILING, PEER, CONTENDER_COUNT } contender;

/* Gives the median time of each one's `turn`, after a round to warm up. An absent peer's is NaN. */
gpuhal_status contest_run(gpuhal_status (*turn)(void *user, contender who), void *user,
                          bool has_peer, size_t rounds, double seconds[CONTENDER_COUNT]);

#endif
