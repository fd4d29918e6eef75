/* How much of the host's memory this process may use. */
#ifndef GHAL_HOST_MEMORY_H
#define GHAL_HOST_MEMORY_H

#include <gpuhal/base.h>

/* In bytes, within the control group's limit; either may be GPUHAL_UNKNOWN. */
typedef struct ghal_host_memory {
    uint64_t total;
    uint64_t available; /* page cache that can be dropped counts as free */
} ghal_host_memory;

/* `root` is "" for this machine; see system_files.h. */
ghal_host_memory ghal_host_memory_query(const char *root);

/* What a GPU that may use up to `limit` bytes of the host's memory has left, or GPUHAL_UNKNOWN. */
uint64_t ghal_host_memory_available_to(uint64_t limit);

#endif
