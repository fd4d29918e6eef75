/* A context with one mock, its first device open, and a queue, a buffer and a kernel on that. */
#ifndef TEST_MOCK_RIG_H
#define TEST_MOCK_RIG_H

#include "support/check.h"
#include "support/metered_allocator.h"

#include <gpuhal/mock.h>

enum { RIG_BUFFER_SIZE = 1024 };

typedef struct mock_rig {
    meter host;
    gpuhal_context *context;
    gpuhal_mock *mock;
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_buffer *buffer;
    gpuhal_kernel *kernel; /* "increment": adds one to its binding's first word */
    gpuhal_event *event;
} mock_rig;

/* The rig is zeroed but for host.failing_call. Close it whether or not this succeeds. */
gpuhal_status rig_open(mock_rig *rig, const gpuhal_mock_desc *desc);
/* Or, given a context of the test's own, opens any device and makes the rest. */
gpuhal_status rig_equip(mock_rig *rig, const char *id);
/* A context with no backends. */
gpuhal_context *bare_context(void);
/* Asserts that neither the mock nor the host has anything left. */
void rig_close(mock_rig *rig);

gpuhal_status rig_increment(const mock_rig *rig, gpuhal_queue *queue, gpuhal_access access);
/* Waits for the rig's queue, and returns the buffer's first word. */
uint32_t rig_word(const mock_rig *rig);

#define RIG_MOCK(...) GPUHAL_DESC(gpuhal_mock_desc, __VA_ARGS__)
#define RIG_DEVICE(...) RIG_MOCK(.devices = GPUHAL_DESC(gpuhal_mock_device_desc, __VA_ARGS__))
#define INJECT(mock, ...) \
    assert_ok(gpuhal_mock_inject(mock, GPUHAL_DESC(gpuhal_mock_failure_desc, __VA_ARGS__)))

#endif
