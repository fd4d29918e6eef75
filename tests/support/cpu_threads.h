/* Gets hold of the CPU device's threads, on Linux. */
#ifndef TEST_CPU_THREADS_H
#define TEST_CPU_THREADS_H

#include "platform/counter.h"
#include "support/check.h"

#ifdef __linux__

#include <sched.h>

typedef struct cpu_thread {
    pthread_t thread;
    cpu_set_t mask;
} cpu_thread;

/* The queue's thread and the pool's one worker, each of which ran a workgroup. */
typedef struct cpu_threads {
    ghal_counter arrived;
    gpuhal_queue *queue;
    cpu_thread threads[2];
} cpu_threads;

/* With two threads. */
gpuhal_device *open_cpu(void);

/* The threads last until the caller releases the queue. */
void meet(cpu_threads *self);

#endif

#endif
