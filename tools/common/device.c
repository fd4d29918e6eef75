#include "common/device.h"

#include "common/failure.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define flockfile _lock_file
#define funlockfile _unlock_file
#endif

static const char *const level_names[] = {"warning", "info", "debug", "trace"};

static void log_line(void *user, gpuhal_log_level level, const char *message) {
    (void)user;
    flockfile(stderr);
    fprintf(stderr, "%s: ", level_names[level]);
    cli_print_text(stderr, message, strlen(message));
    fputc('\n', stderr);
    funlockfile(stderr);
}

static gpuhal_log_level wanted_level(void) {
    const char *name = getenv("GPUHAL_LOG");
    for (int level = GPUHAL_LOG_INFO; name && level <= GPUHAL_LOG_TRACE; level++)
        if (strcmp(name, level_names[level]) == 0)
            return (gpuhal_log_level)level;
    return GPUHAL_LOG_WARNING;
}

gpuhal_status cli_create_context(uint32_t thread_count, gpuhal_context **context) {
    return gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = thread_count,
                                             .log_level = wanted_level(), .log = log_line),
                                 context);
}

gpuhal_status cli_open_device(const char *id, uint32_t thread_count, gpuhal_device **device) {
    gpuhal_context *context = NULL;
    *device = NULL;
    CLI_TRY(cli_create_context(thread_count, &context));
    gpuhal_status status = gpuhal_device_open(context, id, device);
    gpuhal_context_release(context);
    return status;
}

gpuhal_status cli_create_allocator(uint32_t thread_count, uint64_t headroom,
                                   gpuhal_allocator **allocator) {
    gpuhal_context *context = NULL;
    *allocator = NULL;
    CLI_TRY(cli_create_context(thread_count, &context));
    gpuhal_status status = gpuhal_allocator_create(
        context, GPUHAL_DESC(gpuhal_allocator_desc, .headroom = headroom), allocator);
    gpuhal_context_release(context);
    return status;
}
