/* A short conformance check of one device, against float64 on the host. */
#ifndef SELFTEST_RUN_H
#define SELFTEST_RUN_H

#include <gpuhal/gpuhal.h>

typedef enum selftest_outcome {
    SELFTEST_PASSED,
    SELFTEST_FAILED,
    SELFTEST_SKIPPED
} selftest_outcome;

typedef struct selftest_result {
    const char *name;
    selftest_outcome outcome;
    double error;        /* the largest relative L2 error that it met */
    const char *message; /* why it failed or was skipped, or "" */
} selftest_result;

/* Calls `report` as each check ends. The result lasts for that call. */
void selftest_run(gpuhal_device *device, void (*report)(void *user, const selftest_result *result),
                  void *user);

#endif
