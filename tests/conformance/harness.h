/* The conformance harness. Every test runs once on each device present and on each kind of mock.
 *
 * A suite is a file in this folder, where it is found by itself:
 *
 *     static void copies_bytes(fixture *f) { ... }
 *     SUITE(transfer, TEST(copies_bytes), TEST(...))
 *
 * Tests use cmocka's assertions and support/check.h, from the test's own thread alone. */
#ifndef CONFORMANCE_HARNESS_H
#define CONFORMANCE_HARNESS_H

#include "support/check.h"

#include <gpuhal/mock.h>

/* The context and device last for all of a device's tests; the queue is new for each. */
typedef struct fixture {
    gpuhal_context *context;
    gpuhal_device *device;
    const gpuhal_device_info *info;
    gpuhal_queue *queue;
    gpuhal_mock *mock;   /* NULL on a real device */
    uint32_t mock_flags; /* nonzero on the manual and the minimal mock: heavy tests can shrink */
    uint64_t random;     /* a seed for support/random.h, the same at the start of each test */
    struct portable_baseline *baseline; /* see op_portable.h; usually NULL */
    struct cleanup *cleanups;
} fixture;

/* Calls release(object) when the test ends, however it ends: latest first, after the fixture's
 * queue has finished. Returns `object`. */
void *fixture_defer(fixture *f, void (*release)(void *object), void *object);
/* Makes those calls now. */
void fixture_clean_up(fixture *f);

/* What the following return is released when the test ends. */
void *fixture_allocate(fixture *f, size_t size); /* zeroed */
void *fixture_random_bytes(fixture *f, size_t size);
gpuhal_buffer *fixture_own_buffer(fixture *f, gpuhal_buffer *buffer);
gpuhal_kernel *fixture_own_kernel(fixture *f, gpuhal_kernel *kernel);
gpuhal_buffer *fixture_buffer(fixture *f, uint64_t size, uint32_t flags);
gpuhal_queue *fixture_queue(fixture *f);
gpuhal_event *fixture_event(fixture *f, uint32_t flags);
gpuhal_command_list *fixture_list(fixture *f);
gpuhal_kernel *fixture_kernel(fixture *f, const gpuhal_kernel_desc *desc);
gpuhal_weight *fixture_weight(fixture *f, const gpuhal_weight_desc *desc);

/* Both go through the fixture's queue, and wait for it. */
void buffer_upload(fixture *f, gpuhal_buffer *buffer, uint64_t offset, const void *data,
                   uint64_t size);
void *buffer_download(fixture *f, gpuhal_buffer *buffer, uint64_t offset, uint64_t size);

enum {
    GUARD_SIZE = 1024, /* a multiple of every binding_alignment */
    GUARD_BYTE = 0xfd, /* a NaN as f16, and about -4e37 as f32 or bf16 */
};

/* `size` bytes at `offset` in a buffer, between two guard regions. */
typedef struct guarded {
    gpuhal_buffer *buffer;
    uint64_t offset;
    uint64_t size;
} guarded;

/* Holds `data`, or GUARD_BYTE throughout for NULL. */
guarded guarded_create(fixture *f, uint64_t size, const void *data);
void guarded_upload(fixture *f, guarded region, const void *data);
/* Waits for the fixture's queue, and fails the test if a guard has changed. */
void *guarded_download(fixture *f, guarded region);
gpuhal_binding guarded_binding(guarded region, gpuhal_access access);

typedef struct conformance_test {
    const char *name;
    void (*run)(fixture *f);
} conformance_test;

typedef struct conformance_suite {
    const char *name;
    const conformance_test *tests;
    size_t count;
    bool sweep;
    struct conformance_suite *next;
} conformance_suite;

void conformance_add(conformance_suite *suite);

#define TEST(function) \
    { #function, function }

#define SUITE(name, ...) DEFINE_SUITE(name, false, __VA_ARGS__)
/* A sweep checks kernels' results, which are the same on every kind of mock, so it runs on one. */
#define SWEEP(name, ...) DEFINE_SUITE(name, true, __VA_ARGS__)

#define DEFINE_SUITE(name, sweep, ...)                                                        \
    __attribute__((constructor)) static void add_##name##_suite(void) {                       \
        static const conformance_test tests[] = {__VA_ARGS__};                                \
        static conformance_suite suite = {#name, tests, sizeof tests / sizeof *tests, sweep}; \
        conformance_add(&suite);                                                              \
    }

#endif
