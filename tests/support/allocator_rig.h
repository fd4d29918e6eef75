/* For the allocator's tests: a context with mock devices alone, and an allocator over them. */
#ifndef TEST_ALLOCATOR_RIG_H
#define TEST_ALLOCATOR_RIG_H

#include "support/check.h"

#include <gpuhal/mock.h>

#define MIB (UINT64_C(1) << 20)

typedef struct allocator_rig {
    gpuhal_context *context;
    gpuhal_mock *mock; /* the last one added */
    gpuhal_allocator *allocator;
} allocator_rig;

#define GPU(bytes, ...) \
    { sizeof(gpuhal_mock_device_desc), .memory_total = (bytes), __VA_ARGS__ }
#define CPU(bytes) GPU(bytes, .kind = GPUHAL_DEVICE_CPU, .features = GPUHAL_FEATURE_UNIFIED_MEMORY)
#define INTEGRATED(bytes) \
    GPU(bytes, .kind = GPUHAL_DEVICE_INTEGRATED, .features = GPUHAL_FEATURE_UNIFIED_MEMORY)

/* A backend that ranks below those added before it. */
#define ADD_BACKEND(rig, backend, ...)                                                 \
    assert_ok(gpuhal_mock_register(                                                    \
        (rig)->context,                                                                \
        GPUHAL_DESC(gpuhal_mock_desc, .name = (backend),                               \
                    .devices = (gpuhal_mock_device_desc[]){__VA_ARGS__},               \
                    .device_count = sizeof((gpuhal_mock_device_desc[]){__VA_ARGS__}) / \
                                    sizeof(gpuhal_mock_device_desc)),                  \
        &(rig)->mock))

#define REQUEST(...) GPUHAL_DESC(gpuhal_reservation_desc, __VA_ARGS__)

/* With no backends yet. `ledger` is a folder, or "" for none. */
allocator_rig allocator_rig_open(const char *ledger);
/* With one backend, "gpu", of one device. */
allocator_rig allocator_rig_open_gpu(const char *ledger, uint64_t bytes);
void allocator_rig_close(allocator_rig *rig);

/* Asserts that the request gets that device, and returns the id. */
uint64_t reserve_on(const allocator_rig *rig, const char *device,
                    const gpuhal_reservation_desc *desc);
/* For a request that should fail. */
gpuhal_status try_reserve(const allocator_rig *rig, const gpuhal_reservation_desc *desc);

gpuhal_memory_stats status_of(const allocator_rig *rig, const char *device);
uint64_t available_on(const allocator_rig *rig, const char *device);
size_t count_holders(const allocator_rig *rig, const char *device);

/* Opens the device for as long as the buffer lasts. */
gpuhal_buffer *allocate_on(const allocator_rig *rig, const char *device, uint64_t size);

#endif
