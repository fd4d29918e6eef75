/* One kernel in each language that it has been written in. */
#ifndef BENCH_GPU_CODE_H
#define BENCH_GPU_CODE_H

#include <gpuhal/gpuhal.h>

typedef struct gpu_code {
    const char *ptx, *hip, *opencl;
    const uint32_t *spirv;
    size_t spirv_size;
} gpu_code;

/* Puts the device's form in place of `desc`'s host function. Returns whether there is one. */
bool gpu_code_choose(const gpuhal_device *device, const gpu_code *code, gpuhal_kernel_desc *desc);

#endif
