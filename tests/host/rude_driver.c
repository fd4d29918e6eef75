/* A driver that helps itself to the process. */
#include <signal.h>
#include <stdlib.h>

void start_rudely(void);
int count_divisions(void);

static volatile sig_atomic_t divisions;

static void handle(int number, siginfo_t *info, void *context) {
    (void)info, (void)context;
    divisions += number == SIGFPE;
}

void start_rudely(void) {
    static char stack[1 << 16];
    const struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO};
    sigaction(SIGFPE, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    setenv("RUDELY_ADDED", "1", 1);
    setenv("RUDELY_CHANGED", "driver", 1);
    unsetenv("RUDELY_REMOVED");
}

int count_divisions(void) {
    return divisions;
}
