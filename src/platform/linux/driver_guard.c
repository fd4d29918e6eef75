/* A compile can take a minute, with the caller's signals blocked. So a thread watches meanwhile: it
 * puts the host's handlers back for the host's other threads, and lets through the signals that
 * have no handler, so that Ctrl-C still ends a program. */
#include "platform/driver_guard.h"

#include "platform/clock.h"
#include "platform/error.h"
#include "platform/linux/division.h"
#include "platform/linux/environment.h"
#include "platform/memory.h"
#include "platform/thread.h"

enum { WATCH_INTERVAL = 2 * 1000 * 1000 };

struct ghal_driver_guard {
    const gpuhal_host_allocator *allocator;
    ghal_thread_guard thread_guard;
    ghal_suspects suspects;
    ghal_environment environment;
    stack_t alternate_stack;
    struct sigaction handlers[NSIG]; /* the host's latest */

    pthread_t watcher;
    bool is_watched;
    pthread_mutex_t lock;
    pthread_cond_t ending;
    bool ended;
};

static void restore_handler(ghal_driver_guard *guard, int number) {
    struct sigaction *hosts = &guard->handlers[number];
    struct sigaction now;
    if (sigaction(number, NULL, &now) != 0)
        return;
    bool changed = now.sa_handler != hosts->sa_handler;
    ghal_owner owner =
        changed ? ghal_owner_of_code(&guard->suspects, (uintptr_t)now.sa_handler) : GHAL_OWNER_HOST;
    if (!changed || (owner == GHAL_OWNER_HOST && !guard->suspects.alone)) {
        *hosts = now;
        return;
    }
    struct sigaction replaced;
    sigaction(number, hosts, &replaced);
    if (replaced.sa_handler != now.sa_handler) { /* it changed again under us */
        sigaction(number, &replaced, NULL);
        restore_handler(guard, number);
    } else if (number == SIGFPE && owner != GHAL_OWNER_LLVM) {
        ghal_division_handler_keep(&now);
    }
}

static void restore_handlers(ghal_driver_guard *guard) {
    for (int number = 1; number < NSIG; number++)
        restore_handler(guard, number);
}

static void admit_unhandled_signals(const ghal_driver_guard *guard) {
    sigset_t admitted;
    sigset_t mask;
    sigpending(&admitted);
    for (int number = 1; number < NSIG; number++)
        if (guard->handlers[number].sa_handler != SIG_DFL ||
            sigismember(&guard->thread_guard.callers_mask, number))
            sigdelset(&admitted, number);
    pthread_sigmask(SIG_UNBLOCK, &admitted, &mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void *watch(void *argument) {
    ghal_driver_guard *guard = argument;
    pthread_mutex_lock(&guard->lock);
    while (!guard->ended) {
        if (ghal_cond_wait_until(&guard->ending, &guard->lock, ghal_deadline(WATCH_INTERVAL)))
            continue;
        restore_handlers(guard);
        admit_unhandled_signals(guard);
    }
    pthread_mutex_unlock(&guard->lock);
    return NULL;
}

static void stop_watching(ghal_driver_guard *guard) {
    pthread_mutex_lock(&guard->lock);
    guard->ended = true;
    pthread_cond_signal(&guard->ending);
    pthread_mutex_unlock(&guard->lock);
    if (guard->is_watched)
        pthread_join(guard->watcher, NULL);
    pthread_cond_destroy(&guard->ending);
    pthread_mutex_destroy(&guard->lock);
}

static void free_guard(ghal_driver_guard *guard) {
    ghal_free(guard->allocator, guard->environment.entries);
    ghal_free(guard->allocator, guard);
}

gpuhal_status ghal_driver_guard_begin(const gpuhal_host_allocator *allocator,
                                      ghal_driver_guard **guard) {
    *guard = NULL;
    ghal_driver_guard *made = ghal_allocate_zeroed(allocator, 1, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->allocator = allocator;
    gpuhal_status status = ghal_environment_save(allocator, &made->environment);
    if (status != GPUHAL_OK) {
        free_guard(made);
        return status;
    }
    ghal_thread_guard_begin(&made->thread_guard);
    ghal_suspects_begin(&made->suspects);
    sigaltstack(NULL, &made->alternate_stack);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &made->handlers[number]);
    pthread_mutex_init(&made->lock, NULL);
    ghal_cond_init(&made->ending);
    /* Without it, all is still put back at the end. */
    made->is_watched = ghal_thread_start(&made->watcher, watch, made) == GPUHAL_OK;
    *guard = made;
    return GPUHAL_OK;
}

void ghal_driver_guard_end(ghal_driver_guard *guard) {
    if (!guard)
        return;
    stop_watching(guard);
    restore_handlers(guard);
    sigaltstack(&guard->alternate_stack, NULL);
    ghal_environment_restore(&guard->environment, &guard->suspects);
    ghal_suspects_end(&guard->suspects);
    ghal_thread_guard_end(&guard->thread_guard);
    free_guard(guard);
}
