/* Lending a driver its handler of integer division by zero. PoCL's own would skip the host's
 * divisions too, and pass any other SIGFPE to LLVM. */
#include "platform/linux/division.h"

#include "platform/driver_guard.h"
#include "platform/thread.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>

typedef void (*handler)(int number, siginfo_t *info, void *context);

static _Atomic handler drivers_handler;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* the next two */
static unsigned holders;
static struct sigaction hosts;

/* It was started under a thread guard, and not by ghal_thread_start. */
static bool is_drivers_thread(const ucontext_t *context) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return sigismember(&context->uc_sigmask, SIGABRT) &&
           sigismember(&context->uc_sigmask, SIGTRAP) && strcmp(name, GHAL_THREAD_NAME) != 0;
}

static void pass_to_host(int number, siginfo_t *info, void *context) {
    bool is_fault = info->si_code > 0;
    bool has_handler = hosts.sa_handler != SIG_DFL && hosts.sa_handler != SIG_IGN;
    if (hosts.sa_handler == SIG_IGN && !is_fault)
        return;
    if (!has_handler || (hosts.sa_flags & SA_RESETHAND))
        signal(number, SIG_DFL);
    if (!has_handler)
        raise(number);
    else if (hosts.sa_flags & SA_SIGINFO)
        hosts.sa_sigaction(number, info, context);
    else
        hosts.sa_handler(number);
}

static void route(int number, siginfo_t *info, void *context) {
    if ((info->si_code == FPE_INTDIV || info->si_code == FPE_INTOVF) && is_drivers_thread(context))
        drivers_handler(number, info, context);
    else
        pass_to_host(number, info, context);
}

void ghal_division_handler_keep(const struct sigaction *action) {
    if (action->sa_flags & SA_SIGINFO)
        drivers_handler = action->sa_sigaction;
}

void ghal_division_handler_retain(void) {
    pthread_mutex_lock(&lock);
    struct sigaction now;
    if (holders++ == 0 && drivers_handler && sigaction(SIGFPE, NULL, &now) == 0 &&
        now.sa_sigaction != route) {
        hosts = now;
        now.sa_sigaction = route;
        now.sa_flags = (now.sa_flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER)) | SA_SIGINFO;
        sigaction(SIGFPE, &now, NULL);
    }
    pthread_mutex_unlock(&lock);
}

void ghal_division_handler_release(void) {
    pthread_mutex_lock(&lock);
    struct sigaction now;
    if (--holders == 0 && sigaction(SIGFPE, NULL, &now) == 0 && now.sa_sigaction == route)
        sigaction(SIGFPE, &hosts, NULL);
    pthread_mutex_unlock(&lock);
}
