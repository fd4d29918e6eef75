#include "core/context.h"

#include "platform/descriptor.h"
#include "platform/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *gpuhal_version(void) {
    return VERSION_TEXT(GPUHAL_VERSION_MAJOR, GPUHAL_VERSION_MINOR, GPUHAL_VERSION_PATCH);
}

static void log_for_ledger(void *context, gpuhal_log_level level, const char *message) {
    gpuhal_log(context, level, "%s", message);
}

gpuhal_status ghal_context_create(const gpuhal_context_desc *desc, gpuhal_context **context) {
    gpuhal_context_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    GHAL_REQUIRE_FLAGS(d.flags, GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS);
    GHAL_REQUIRE(d.thread_count <= MAX_THREADS, "thread_count is %u; the most is %d",
                 d.thread_count, MAX_THREADS);
    GHAL_REQUIRE(!d.host_allocator.allocate == !d.host_allocator.release,
                 "a host allocator needs both allocate and release");
    GHAL_TRY(ghal_count_forks());

    gpuhal_context *made = ghal_allocate_zeroed(&d.host_allocator, 1, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    atomic_init(&made->references, 1);
    made->fork_depth = ghal_fork_depth;
    made->desc = d;
    const char *kernels = getenv("GPUHAL_KERNELS");
    made->portable_kernels_only = kernels && strcmp(kernels, "portable") == 0;
    pthread_mutex_init(&made->registry_lock, NULL);
    pthread_mutex_init(&made->mirror_turn, NULL);

    gpuhal_status status =
        ghal_account_init(&made->account, d.ledger_directory,
                          (ghal_ledger_hooks){&made->desc.host_allocator, log_for_ledger, made});
    if (status == GPUHAL_OK)
        status = ghal_pool_create(&made->desc.host_allocator, d.thread_count, &made->pool);
    if (status == GPUHAL_OK)
        *context = made;
    else
        gpuhal_context_release(made);
    return status;
}

gpuhal_context *gpuhal_context_retain(gpuhal_context *context) {
    if (context)
        atomic_fetch_add(&context->references, 1);
    return context;
}

void gpuhal_context_release(gpuhal_context *context) {
    if (!context || ghal_is_inherited(context) || atomic_fetch_sub(&context->references, 1) > 1)
        return;
    for (ghal_backend *backend = context->backends, *next; backend; backend = next) {
        next = backend->next;
        ghal_backend_destroy(backend);
    }
    if (context->pool)
        ghal_pool_destroy(context->pool);
    ghal_account_deinit(&context->account);
    pthread_mutex_destroy(&context->registry_lock);
    pthread_mutex_destroy(&context->mirror_turn);
    gpuhal_host_allocator allocator = context->desc.host_allocator;
    ghal_free(&allocator, context);
}

uint32_t gpuhal_context_thread_count(const gpuhal_context *context) {
    return context ? ghal_pool_thread_count(context->pool) : 0;
}

void gpuhal_context_limit_threads(gpuhal_context *context, uint32_t count) {
    if (context && !ghal_is_inherited(context))
        ghal_pool_limit(context->pool, count);
}

static const gpuhal_host_allocator *allocator_of(const gpuhal_context *context) {
    return context ? &context->desc.host_allocator : NULL;
}

void *gpuhal_host_allocate(gpuhal_context *context, size_t size) {
    return ghal_allocate_zeroed(allocator_of(context), 1, size);
}

void *gpuhal_host_allocate_aligned(gpuhal_context *context, size_t size, size_t alignment) {
    return ghal_allocate_aligned(allocator_of(context), size, alignment);
}

void gpuhal_host_free(gpuhal_context *context, void *memory) {
    ghal_free(allocator_of(context), memory);
}

void gpuhal_log(gpuhal_context *context, gpuhal_log_level level, const char *format, ...) {
    if (!context || !context->desc.log || level > context->desc.log_level)
        return;
    char text[GHAL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    context->desc.log(context->desc.log_user, level, text);
}

void gpuhal_parallel_for(gpuhal_context *context, uint64_t count,
                         void (*task)(void *user, uint64_t index, uint32_t thread), void *user) {
    ghal_pool_run(ghal_is_inherited(context) ? NULL : context->pool, count, task, user);
}
