/* Buffers, kernels and commands in host memory: what the CPU and the mock share. */
#ifndef GHAL_HOST_H
#define GHAL_HOST_H

#include <gpuhal/backend.h>

#include "platform/counter.h"

enum { GHAL_HOST_MAX_SHARED_SIZE = 16 << 20 };

/* The objects that commands name start with these two. */
typedef struct ghal_host_buffer {
    gpuhal_context *context;
    unsigned char *memory;
    bool owned;
} ghal_host_buffer;

typedef struct ghal_host_kernel {
    gpuhal_context *context;
    gpuhal_host_function function;
    void *user;
    int64_t *constants;
    uint32_t local_size[3];
} ghal_host_kernel;

/* Allocates, or wraps desc's host memory or native address. */
gpuhal_status ghal_host_buffer_init(ghal_host_buffer *buffer, gpuhal_context *context,
                                    const gpuhal_buffer_desc *desc);
void ghal_host_buffer_deinit(ghal_host_buffer *buffer);
uint64_t ghal_host_buffer_native(void *buffer);
/* NULL unless `desc` asked for memory that the host can reach. */
void *ghal_host_buffer_mapping(const ghal_host_buffer *buffer, const gpuhal_buffer_desc *desc);

static inline unsigned char *ghal_host_address(const gpuhal_range *range) {
    return ((const ghal_host_buffer *)range->buffer)->memory + range->offset;
}

/* `size` is that of the backend's own struct, the rest of which is zeroed. */
gpuhal_status ghal_host_kernel_create(gpuhal_context *context, const gpuhal_kernel_desc *desc,
                                      size_t size, void **kernel);
void ghal_host_kernel_destroy(void *kernel);

/* A command that outlasts the call that gave it. It points into itself, so it cannot be moved. */
typedef struct ghal_host_command {
    gpuhal_command command;
    uint64_t scalars[GPUHAL_MAX_SCALAR_SIZE / sizeof(uint64_t)];
    gpuhal_range ranges[GPUHAL_MAX_BINDINGS];
} ghal_host_command;

void ghal_host_command_keep(ghal_host_command *kept, const gpuhal_command *command);

/* Workgroup memory for each of the context's threads, used by one command at a time. NULL holds
 * none. Growing it leaves the smaller one valid, for the commands already queued with it. */
typedef struct ghal_host_scratch {
    struct ghal_host_scratch *smaller;
    size_t stride;
    alignas(GHAL_CACHE_LINE) unsigned char memory[];
} ghal_host_scratch;

gpuhal_status ghal_host_scratch_reserve(gpuhal_context *context, ghal_host_scratch **scratch,
                                        uint32_t shared_size);
void ghal_host_scratch_free(gpuhal_context *context, ghal_host_scratch *scratch);

typedef struct ghal_host_list {
    gpuhal_context *context;
    ghal_host_scratch *scratch; /* its own, so that submitting it allocates nothing */
    uint32_t count;
    const gpuhal_command *commands[];
} ghal_host_list;

gpuhal_status ghal_host_list_create(void *context, const gpuhal_command *const *commands,
                                    uint32_t count, void **list);
void ghal_host_list_destroy(void *object);

/* Runs a command to its end on the context's pool. */
void ghal_host_execute(gpuhal_context *context, const gpuhal_command *command,
                       const ghal_host_scratch *scratch);

#endif
