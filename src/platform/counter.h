/* A count that only rises, and that threads wait on: by spinning briefly, then asleep. */
#ifndef GHAL_COUNTER_H
#define GHAL_COUNTER_H

#include "platform/thread.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Two lines, since x86 fetches them in pairs and Apple's are this long. */
enum { GHAL_CACHE_LINE = 128 };

/* Whatever holds one must be allocated with its alignment. */
typedef struct ghal_counter {
    alignas(GHAL_CACHE_LINE) _Atomic uint64_t value;
    _Atomic uint64_t wake_at; /* the lowest value that a sleeper waits for */
    pthread_mutex_t mutex;
    pthread_cond_t reached;
} ghal_counter;

/* How long a waiter stays awake, in nanoseconds. */
typedef struct ghal_spin_limits {
    uint32_t spinning; /* keeping its core */
    uint32_t yielding; /* then offering the core to others */
} ghal_spin_limits;

void ghal_counter_init(ghal_counter *counter);
/* No thread may still be inside ghal_counter_add, even one whose addition has been seen. */
void ghal_counter_destroy(ghal_counter *counter);

static inline uint64_t ghal_counter_value(ghal_counter *counter) {
    return atomic_load_explicit(&counter->value, memory_order_acquire);
}

/* Makes no system call unless a sleeper's target is reached. */
void ghal_counter_add(ghal_counter *counter, uint64_t amount);

/* Returns whether the value reached `target` within `timeout` nanoseconds. */
bool ghal_counter_wait(ghal_counter *counter, uint64_t target, ghal_spin_limits spin_limits,
                       uint64_t timeout);

#endif
