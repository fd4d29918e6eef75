/* What bounds a load, in bytes a second. */
#ifndef BENCH_LOAD_CEILINGS_H
#define BENCH_LOAD_CEILINGS_H

#include "bench.h"

/* One copy of `size` bytes, or 512 MiB if that is less, from a staging buffer to the device. */
gpuhal_status bench_copy_ceiling(gpuhal_device *device, uint64_t size, double *rate);

/* Reading all shards with direct I/O on many threads; zero where the file system has none. */
gpuhal_status bench_disk_ceiling(const gpuhal_gguf *file, double *rate);

#endif
