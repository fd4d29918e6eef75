/* A device or an allocator, in a context that logs to stderr. */
#ifndef CLI_DEVICE_H
#define CLI_DEVICE_H

#include <gpuhal/allocator.h>
#include <gpuhal/context.h>
#include <gpuhal/device.h>

/* A context that logs to stderr: warnings, or the level in GPUHAL_LOG (info, debug or trace).
 * `thread_count` may be zero. */
gpuhal_status cli_create_context(uint32_t thread_count, gpuhal_context **context);

/* Opens `id`, or the best device for NULL, in such a context, which ends with the device. */
gpuhal_status cli_open_device(const char *id, uint32_t thread_count, gpuhal_device **device);

/* In such a context, which ends with the allocator. */
gpuhal_status cli_create_allocator(uint32_t thread_count, uint64_t headroom,
                                   gpuhal_allocator **allocator);

#endif
