#include "platform/counter.h"

#include "platform/clock.h"
#include "platform/numbers.h"

#include <sched.h>

enum { LOOKS_PER_CLOCK_READING = 16 };

void ghal_counter_init(ghal_counter *counter) {
    atomic_init(&counter->value, 0);
    atomic_init(&counter->wake_at, UINT64_MAX);
    pthread_mutex_init(&counter->mutex, NULL);
    ghal_cond_init(&counter->reached);
}

void ghal_counter_destroy(ghal_counter *counter) {
    pthread_cond_destroy(&counter->reached);
    pthread_mutex_destroy(&counter->mutex);
}

/* An adder writes `value` and reads `wake_at`; a sleeper does the reverse. All four accesses are
 * sequentially consistent, so at least one of the two sees the other. */
void ghal_counter_add(ghal_counter *counter, uint64_t amount) {
    if (atomic_fetch_add(&counter->value, amount) + amount < atomic_load(&counter->wake_at))
        return;
    pthread_mutex_lock(&counter->mutex);
    atomic_store(&counter->wake_at, UINT64_MAX);
    pthread_mutex_unlock(&counter->mutex);
    pthread_cond_broadcast(&counter->reached);
}

static bool sleep_until(ghal_counter *counter, uint64_t target, uint64_t deadline) {
    pthread_mutex_lock(&counter->mutex);
    while (atomic_load(&counter->value) < target) {
        /* Not a plain store, which qemu's AArch64 lets the next load overtake on an x86 host. */
        (void)atomic_exchange(&counter->wake_at, ghal_min(atomic_load(&counter->wake_at), target));
        if (atomic_load(&counter->value) >= target ||
            !ghal_cond_wait_until(&counter->reached, &counter->mutex, deadline))
            break;
    }
    pthread_mutex_unlock(&counter->mutex);
    return ghal_counter_value(counter) >= target;
}

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool look_repeatedly(ghal_counter *counter, uint64_t target) {
    for (int look = 0; look < LOOKS_PER_CLOCK_READING; look++) {
        if (ghal_counter_value(counter) >= target)
            return true;
        relax();
    }
    return false;
}

bool ghal_counter_wait(ghal_counter *counter, uint64_t target, ghal_spin_limits spin_limits,
                       uint64_t timeout) {
    if (timeout == 0)
        return ghal_counter_value(counter) >= target;
    if (look_repeatedly(counter, target))
        return true;
    uint64_t deadline = ghal_deadline(timeout);
    uint64_t start = ghal_now();
    uint64_t awake = ghal_min((uint64_t)spin_limits.spinning + spin_limits.yielding, timeout);
    for (uint64_t waited = 0; waited < awake; waited = ghal_now() - start) {
        if (waited >= spin_limits.spinning)
            sched_yield();
        if (look_repeatedly(counter, target))
            return true;
    }
    return sleep_until(counter, target, deadline);
}
