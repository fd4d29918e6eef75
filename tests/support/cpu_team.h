/* Gets hold of the CPU device's threads, on Linux. */
#ifndef TEST_CPU_TEAM_H
#define TEST_CPU_TEAM_H

#include "platform/counter.h"
#include "support/check.h"

#ifdef __linux__

#include <sched.h>

typedef struct member {
    pthread_t thread;
    cpu_set_t mask;
} member;

/* The queue's thread and the pool's one worker, each of which ran a workgroup. */
typedef struct team {
    ghal_counter arrived;
    gpuhal_queue *queue;
    member members[2];
} team;

/* With two threads. */
gpuhal_device *open_cpu(void);

/* The threads last until the caller releases the queue. */
void meet(team *self);

#endif

#endif
