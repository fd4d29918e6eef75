/* A kernel that only adds up words. It binds the data and a sum for each thread, and its scalar is
 * the data's size. */
#ifndef BENCH_READ_KERNEL_H
#define BENCH_READ_KERNEL_H

#include <gpuhal/gpuhal.h>

enum {
    READ_PIECE_SIZE = 1 << 20, /* for each thread of the host function */
    READ_GPU_THREADS = 1 << 20,
    READ_GPU_PASS_SIZE = 64 << 20, /* each thread loads 16 bytes four times */
};

/* Returns whether it has been written in the device's language. */
bool read_kernel_choose(const gpuhal_device *device, gpuhal_kernel_desc *desc);

#endif
