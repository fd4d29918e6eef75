/* Statuses, messages, and the conventions that every other header follows.
 *
 * Errors. A call that can fail returns a gpuhal_status. On failure it sets its output handle to
 * NULL and leaves a message for gpuhal_last_error(). The library never aborts, exits or prints.
 *
 * Arguments. The object comes first and the outputs last. A copy names its target before its
 * source. Sizes and offsets are in bytes, and timeouts in nanoseconds. *_at takes an index.
 *
 * Descriptors. A *_desc struct starts with struct_size, grows only at its end, and takes zero as
 * each field's default. It is read during the call alone. In C, GPUHAL_DESC builds one in place.
 * A struct with no struct_size never changes, unless its comment says that it may grow.
 *
 * Ownership. What *_create, *_open, *_load and *_retain return is the caller's to release. Any
 * other handle is borrowed, and lasts as long as the object that gave it. Handles can be released
 * in any order, and while queued work still uses them. Releasing NULL does nothing.
 *
 * Forks. A context and its objects stay with the parent. In the child, a call on one fails with
 * GPUHAL_ERROR_UNAVAILABLE, and releasing one does nothing. The child can make its own context.
 *
 * Floating point. Results do not depend on the caller's rounding, flushing or trapping mode.
 *
 * Native handles. Comments name CUDA's; the manual's page on backends gives the other APIs'. */
#ifndef GPUHAL_BASE_H
#define GPUHAL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GPUHAL_VERSION_MAJOR 0
#define GPUHAL_VERSION_MINOR 1
#define GPUHAL_VERSION_PATCH 0

#if defined(_WIN32) && defined(GPUHAL_BUILDING)
#define GPUHAL_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define GPUHAL_API __attribute__((visibility("default")))
#else
#define GPUHAL_API
#endif

#if defined(__MINGW32__) && !defined(__clang__)
#define GPUHAL_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#elif defined(__GNUC__)
#define GPUHAL_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define GPUHAL_PRINTF(text, first)
#endif

#ifdef __cplusplus
#define GPUHAL_BEGIN_DECLS extern "C" {
#define GPUHAL_END_DECLS }
#else
#define GPUHAL_BEGIN_DECLS
#define GPUHAL_END_DECLS
#endif

/* gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 4096), &buffer) */
#define GPUHAL_DESC(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* A figure that the backend's API cannot give. */
#define GPUHAL_UNKNOWN UINT64_MAX
/* A timeout, in nanoseconds, that never passes. */
#define GPUHAL_FOREVER UINT64_MAX

GPUHAL_BEGIN_DECLS

/* Later releases may add values. */
typedef enum gpuhal_status {
    GPUHAL_OK = 0,
    GPUHAL_NOT_READY = 1, /* a timeout passed first; the work goes on */
    GPUHAL_ERROR_INVALID_ARGUMENT = 2,
    GPUHAL_ERROR_NOT_FOUND = 3,
    GPUHAL_ERROR_UNSUPPORTED = 4,
    GPUHAL_ERROR_UNAVAILABLE = 5, /* a driver or hardware is missing, or is a fork's parent's */
    GPUHAL_ERROR_OUT_OF_HOST_MEMORY = 6,
    GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY = 7,
    GPUHAL_ERROR_IO = 8,
    GPUHAL_ERROR_BAD_FILE = 9,
    GPUHAL_ERROR_LIMIT = 10, /* input past a stated limit */
    GPUHAL_ERROR_COMPILE = 11,
    GPUHAL_ERROR_CANCELLED = 12,
    GPUHAL_ERROR_DEVICE_LOST = 13, /* every later call on the device fails too */
    GPUHAL_ERROR_BACKEND = 14,
    GPUHAL_ERROR_SYSTEM = 15, /* the operating system refused a thread or the like */
} gpuhal_status;

/* Replaces malloc and free for the library's own host memory; all zero means the C library's.
 * Both are called from any thread. `alignment` is a power of two. */
typedef struct gpuhal_host_allocator {
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
    void *user;
} gpuhal_host_allocator;

typedef struct gpuhal_context gpuhal_context;
typedef struct gpuhal_device gpuhal_device;
typedef struct gpuhal_buffer gpuhal_buffer;
typedef struct gpuhal_kernel gpuhal_kernel;
typedef struct gpuhal_queue gpuhal_queue;
typedef struct gpuhal_event gpuhal_event;
typedef struct gpuhal_command_list gpuhal_command_list;
typedef struct gpuhal_weight gpuhal_weight;

/* The linked library's version, as "major.minor.patch". */
GPUHAL_API const char *gpuhal_version(void);

/* A few words for a status, such as "out of device memory". */
GPUHAL_API const char *gpuhal_status_name(gpuhal_status status);

/* Why the calling thread's last failed call failed. Valid until that thread's next call. */
GPUHAL_API const char *gpuhal_last_error(void);

/* Sets the calling thread's message and returns `status`: how a backend or callback fails. The
 * arguments may include gpuhal_last_error(). */
GPUHAL_API gpuhal_status gpuhal_fail(gpuhal_status status, const char *format, ...)
    GPUHAL_PRINTF(2, 3);

GPUHAL_END_DECLS
#endif
