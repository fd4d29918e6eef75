#include "backends/common/binaries.h"

#include "platform/error.h"

void *ghal_cached_binary(gpuhal_context *context, const ghal_cache_key *key, size_t *size) {
    *size = ghal_disk_cache_size(key);
    void *binary = *size ? gpuhal_host_allocate(context, *size + 1) : NULL;
    if (!binary || ghal_disk_cache_read(key, binary, *size))
        return binary;
    gpuhal_host_free(context, binary);
    return NULL;
}

gpuhal_status ghal_build_through_cache(gpuhal_context *context, const ghal_build_steps *steps,
                                       const void *job, const ghal_cache_key *key,
                                       const char *entry, void **module) {
    size_t size = 0;
    void *binary = key ? ghal_cached_binary(context, key, &size) : NULL;
    *module = binary ? steps->load(job, binary, size) : NULL;
    gpuhal_host_free(context, binary);
    gpuhal_log(context, GPUHAL_LOG_DEBUG, "%s the %s that holds %s",
               *module ? "the cache has" : "compiling", steps->product, entry);
    if (*module)
        return GPUHAL_OK;
    GHAL_TRY(steps->compile(job, module));
    if (key)
        steps->store(job, *module, key);
    return GPUHAL_OK;
}
