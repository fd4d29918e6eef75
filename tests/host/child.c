#include "host/child.h"

#include <gpuhal/mock.h>

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, PATIENCE_SECONDS = 300 };

void child_expect(bool holds, const char *text, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s (the last error: %s)\n", file, line, text, gpuhal_last_error());
    _exit(1);
}

void child_skip(const char *reason) {
    fprintf(stderr, "skipped: %s\n", reason);
    _exit(SKIPPED);
}

gpuhal_device *child_open(const gpuhal_context_desc *desc, const char *id) {
    gpuhal_context *context;
    gpuhal_device *device;
    EXPECT_OK(gpuhal_context_create(desc, &context));
    EXPECT_OK(gpuhal_mock_register(context, NULL, NULL));
    gpuhal_status status = gpuhal_device_open(context, id, &device);
    if (id && (status == GPUHAL_ERROR_UNAVAILABLE || status == GPUHAL_ERROR_NOT_FOUND))
        child_skip(gpuhal_last_error());
    EXPECT_OK(status);
    gpuhal_context_release(context);
    return device;
}

int child_fork(void (*body)(const char *id), const char *id) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        const int caught_by_cmocka[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
        for (size_t i = 0; i < sizeof caught_by_cmocka / sizeof *caught_by_cmocka; i++)
            signal(caught_by_cmocka[i], SIG_DFL);
        alarm(PATIENCE_SECONDS);
        body(id);
        _exit(0);
    }
    int status = -1;
    if (child > 0)
        waitpid(child, &status, 0);
    return status;
}

void child_test(void **state) {
    const child_case *test = *state;
    int status = child_fork(test->body, test->id);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        skip();
    if (WIFSIGNALED(status))
        fail_msg("the child ended with signal %d", WTERMSIG(status));
    assert_int_equal(status, 0);
}
