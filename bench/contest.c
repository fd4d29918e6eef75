#include "contest.h"

#include <math.h>

gpuhal_status contest_run(gpuhal_status (*turn)(void *user, contender who), void *user,
                          bool has_peer, size_t rounds, double seconds[CONTENDER_COUNT]) {
    const contender end = has_peer ? CONTENDER_COUNT : PEER;
    double samples[CONTENDER_COUNT][CONTEST_MAX_ROUNDS + 1];
    for (size_t round = 0; round <= rounds; round++) {
        for (contender who = OURS; who < end; who++) {
            double start = cli_now();
            CLI_TRY(turn(user, who));
            samples[who][round] = cli_now() - start;
        }
    }
    seconds[PEER] = NAN;
    for (contender who = OURS; who < end; who++)
        seconds[who] = cli_median(samples[who] + 1, rounds);
    return GPUHAL_OK;
}
