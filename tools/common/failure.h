/* How a program fails: its message and its exit status. */
#ifndef CLI_FAILURE_H
#define CLI_FAILURE_H

#include <gpuhal/base.h>

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_USAGE = 2 }; /* exit statuses */

/* Prints "error: ..." on stderr, safely, and returns CLI_FAILED. */
int cli_fail(const char *format, ...) GPUHAL_PRINTF(1, 2);

/* CLI_DONE for GPUHAL_OK; otherwise cli_fail with the library's message. */
int cli_report(gpuhal_status status);

/* For the status of reserving or committing. A model runs without a usable ledger, so that failure
 * is printed as a warning, and gives GPUHAL_OK. */
gpuhal_status cli_tolerate_ledger(gpuhal_status status);

/* Ends the program with CLI_USAGE. `usage` is the command's name, such as "gpuhal load". */
_Noreturn void cli_usage_error(const char *usage, const char *format, ...) GPUHAL_PRINTF(2, 3);

/* Flushes stdout, and turns `status` into CLI_FAILED if any output was lost. */
int cli_finish(int status);

static inline gpuhal_status cli_out_of_memory(void) {
    gpuhal_fail(GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
    return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
}

/* In a function that returns a gpuhal_status. */
#define CLI_TRY(call)                 \
    do {                              \
        gpuhal_status tried = (call); \
        if (tried != GPUHAL_OK)       \
            return tried;             \
    } while (0)

#endif
