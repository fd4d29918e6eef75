/* Running a test's body in a child process: a driver starts only once in each, and a fault here
 * is a hang or a crash. */
#ifndef TEST_CHILD_H
#define TEST_CHILD_H

#include "support/check.h"

/* The child's assertions, since cmocka's would go on with the other tests there. */
#define EXPECT(condition) child_expect(condition, #condition, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == GPUHAL_OK)
void child_expect(bool holds, const char *text, const char *file, int line);
_Noreturn void child_skip(const char *reason);

/* Skips if the machine has no such device. The device holds the context. */
gpuhal_device *child_open(const gpuhal_context_desc *desc, const char *id);

/* Defines a test that runs `body` in a child, with a device's id or NULL. */
#define CHILD_TEST(body, label, id)                              \
    {                                                            \
#body "/" label, child_test, NULL, NULL, &(child_case) { \
            body, id                                             \
        }                                                        \
    }
#define ON_DEVICE(body, id) CHILD_TEST(body, id, id)
#define ON_DRIVERS(body)                                                               \
    ON_DEVICE(body, "cuda:0"), ON_DEVICE(body, "rocm:0"), ON_DEVICE(body, "vulkan:0"), \
        ON_DEVICE(body, "level_zero:0"), ON_DEVICE(body, "opencl:0"), ON_DEVICE(body, "webgpu:0")

typedef struct child_case {
    void (*body)(const char *id);
    const char *id;
} child_case;

void child_test(void **state);
/* For a child of the child. Returns waitpid's status. */
int child_fork(void (*body)(const char *id), const char *id);

#endif
