#include "page_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

gpuhal_status bench_evict(const gpuhal_gguf *file) {
    const char *path = NULL;
    for (uint32_t shard = 0; (path = gpuhal_gguf_shard_path(file, shard)); shard++) {
        int descriptor = open(path, O_RDONLY);
        int error = descriptor < 0 ? errno : 0;
        if (descriptor >= 0) {
            fsync(descriptor); /* dirty pages are not dropped */
#ifdef POSIX_FADV_DONTNEED
            error = posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
#else
            error = ENOTSUP;
#endif
            close(descriptor);
        }
        if (error)
            return gpuhal_fail(GPUHAL_ERROR_IO, "cannot drop %s from the page cache: %s", path,
                               strerror(error));
    }
    return GPUHAL_OK;
}
