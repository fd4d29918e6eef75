/* What drivers have compiled, kept in the cache on disk. */
#ifndef GHAL_BINARIES_H
#define GHAL_BINARIES_H

#include <gpuhal/backend.h>

#include "platform/disk_cache.h"

/* The disk cache's entry, or NULL if it is absent or damaged or there is no memory for it. A NUL
 * follows it, since the binaries of NVIDIA's OpenCL are text. Free it with gpuhal_host_free. */
void *ghal_cached_binary(gpuhal_context *context, const ghal_cache_key *key, size_t *size);

/* How one driver makes a module. `job` is the backend's own. */
typedef struct ghal_build_steps {
    const char *product; /* for the log: "OpenCL program" */
    /* NULL if the driver no longer takes the binary. */
    void *(*load)(const void *job, const unsigned char *binary, size_t size);
    gpuhal_status (*compile)(const void *job, void **module);
    void (*store)(const void *job, void *module, const ghal_cache_key *key);
} ghal_build_steps;

/* Loads the key's binary, or else compiles and stores it. With no key it only compiles. */
gpuhal_status ghal_build_through_cache(gpuhal_context *context, const ghal_build_steps *steps,
                                       const void *job, const ghal_cache_key *key,
                                       const char *entry, void **module);

#endif
