/* Making a file cold. */
#ifndef BENCH_PAGE_CACHE_H
#define BENCH_PAGE_CACHE_H

#include <gpuhal/gguf.h>

/* Drops all shards from the page cache. */
gpuhal_status bench_evict(const gpuhal_gguf *file);

#endif
