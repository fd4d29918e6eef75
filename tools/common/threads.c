#include "common/threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MAX_THREADS = 64 };

typedef struct job {
    gpuhal_status (*body)(void *user);
    void *user;
    atomic_bool failed;
    gpuhal_status status;
    char message[4096];
} job;

static void *run_job(void *argument) {
    job *self = argument;
    gpuhal_status status = self->body(self->user);
    if (status != GPUHAL_OK && !atomic_exchange(&self->failed, true)) {
        self->status = status;
        snprintf(self->message, sizeof self->message, "%s", gpuhal_last_error());
    }
    return NULL;
}

gpuhal_status cli_run_on_threads(uint32_t count, gpuhal_status (*body)(void *user), void *user) {
    job self = {body, user};
    pthread_t threads[MAX_THREADS];
    uint32_t started = 0;
    while (started + 1 < count && started < MAX_THREADS &&
           pthread_create(&threads[started], NULL, run_job, &self) == 0)
        started++;
    run_job(&self);
    for (uint32_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return self.status == GPUHAL_OK ? GPUHAL_OK : gpuhal_fail(self.status, "%s", self.message);
}
