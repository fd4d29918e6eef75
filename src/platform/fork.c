#include "platform/fork.h"

#include "platform/error.h"

#include <pthread.h>
#include <stdatomic.h>

unsigned ghal_fork_depth;

#ifdef _WIN32

gpuhal_status ghal_count_forks(void) {
    return GPUHAL_OK;
}

#else

static void enter_child(void) {
    ghal_fork_depth++;
}

/* Threads that race here count each fork twice, which does no harm. */
gpuhal_status ghal_count_forks(void) {
    static atomic_bool counting;
    int code = counting ? 0 : pthread_atfork(NULL, NULL, enter_child);
    if (code)
        return ghal_fail_errno(GPUHAL_ERROR_OUT_OF_HOST_MEMORY, code, "cannot watch for a fork");
    counting = true;
    return GPUHAL_OK;
}

#endif
