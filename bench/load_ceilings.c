#include "load_ceilings.h"

#include "common/threads.h"
#include "page_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COPY_SIZE = 512 << 20, COPY_RUNS = 7, DISK_THREADS = 16, DISK_CHUNK = 4 << 20 };

typedef struct copy_rig {
    gpuhal_buffer *staging;
    gpuhal_buffer *target;
    gpuhal_queue *queue;
} copy_rig;

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static gpuhal_status time_copies(gpuhal_device *device, uint64_t size, copy_rig *rig,
                                 double *rate) {
    const gpuhal_device_info *info = gpuhal_device_get_info(device);
    size = smaller(smaller(size, info->memory_available / 4),
                   smaller(info->max_buffer_size, info->max_allocation_size));
    void *memory = NULL;
    CLI_TRY(gpuhal_buffer_create(
        device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .flags = GPUHAL_BUFFER_STAGING),
        &rig->staging));
    CLI_TRY(
        gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), &rig->target));
    CLI_TRY(gpuhal_queue_create(device, NULL, &rig->queue));
    CLI_TRY(gpuhal_buffer_map(rig->staging, &memory));
    memset(memory, 0x5a, size);
    double seconds[1 + COPY_RUNS];
    for (size_t i = 0; i < CLI_COUNT(seconds); i++) {
        double start = cli_now();
        CLI_TRY(gpuhal_queue_copy(rig->queue, rig->target, 0, rig->staging, 0, size));
        CLI_TRY(gpuhal_queue_finish(rig->queue));
        seconds[i] = cli_now() - start;
    }
    *rate = (double)size / cli_median(seconds + 1, COPY_RUNS);
    return GPUHAL_OK;
}

gpuhal_status bench_copy_ceiling(gpuhal_device *device, uint64_t size, double *rate) {
    copy_rig rig = {0};
    gpuhal_status status = time_copies(device, smaller(size, COPY_SIZE), &rig, rate);
    gpuhal_queue_release(rig.queue);
    gpuhal_buffer_release(rig.target);
    gpuhal_buffer_release(rig.staging);
    return status;
}

#ifdef O_DIRECT
typedef struct disk_rig {
    int descriptor;
    _Atomic uint64_t next;
    _Atomic uint64_t bytes;
} disk_rig;

static gpuhal_status read_chunks(void *user) {
    disk_rig *rig = user;
    void *memory = aligned_alloc(4096, DISK_CHUNK);
    if (!memory)
        return cli_out_of_memory();
    ssize_t got = 0;
    while ((got = pread(rig->descriptor, memory, DISK_CHUNK,
                        (off_t)atomic_fetch_add(&rig->next, DISK_CHUNK))) > 0)
        rig->bytes += (uint64_t)got;
    int error = got < 0 ? errno : 0;
    free(memory);
    return !error || error == EINVAL /* no direct I/O */
               ? GPUHAL_OK
               : gpuhal_fail(GPUHAL_ERROR_IO, "a direct read failed: %s", strerror(error));
}
#endif

gpuhal_status bench_disk_ceiling(const gpuhal_gguf *file, double *rate) {
    *rate = 0;
#ifdef O_DIRECT
    CLI_TRY(bench_evict(file));
    disk_rig rig = {0};
    double start = cli_now();
    const char *path = NULL;
    for (uint32_t shard = 0; (path = gpuhal_gguf_shard_path(file, shard)); shard++) {
        rig.descriptor = open(path, O_RDONLY | O_DIRECT);
        if (rig.descriptor < 0)
            return GPUHAL_OK;
        rig.next = 0;
        gpuhal_status status = cli_run_on_threads(DISK_THREADS, read_chunks, &rig);
        close(rig.descriptor);
        CLI_TRY(status);
    }
    *rate = (double)rig.bytes / (cli_now() - start);
#else
    (void)file;
#endif
    return GPUHAL_OK;
}
