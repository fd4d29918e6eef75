/* The portable kernels' prelude for HIP: CUDA's, over clang's own built-ins. So it needs neither
 * ROCm's headers nor its device libraries, and is the same code ahead of time and under hiprtc.
 *
 * A wavefront is 32 or 64 lanes wide. Lanes exchange values only within aligned runs of 32, which
 * both widths have, and runs combine through shared memory. */
#ifndef GPUHAL_DIALECTS_HIP_H
#define GPUHAL_DIALECTS_HIP_H

#ifdef __HIP__

#ifndef __device__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#endif
#ifndef __forceinline__
#define __forceinline__ inline __attribute__((always_inline))
#endif
#ifndef __noinline__
#define __noinline__ __attribute__((noinline))
#endif

#define AMD_FUNCTION static __device__ __forceinline__

struct alignas(8) amd_pair {
    unsigned x, y;
};

struct alignas(16) amd_quad {
    unsigned x, y, z, w;
};

AMD_FUNCTION void amd_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* The permutation names its source by the offset of that lane's word. */
template <class T> AMD_FUNCTION T amd_shuffle_xor(T value, unsigned distance) {
    unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0u));
    return __builtin_bit_cast(
        T, __builtin_amdgcn_ds_bpermute((lane ^ distance) * 4, __builtin_bit_cast(int, value)));
}

AMD_FUNCTION unsigned amd_pick_bytes(unsigned low, unsigned high, unsigned picks) {
    unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned picked = 0;
    for (unsigned i = 0; i < 4; i++)
        picked |= (unsigned)(bytes >> (picks >> i * 4 & 7u) * 8 & 255u) << i * 8;
    return picked;
}

AMD_FUNCTION unsigned amd_min(unsigned a, unsigned b) {
    return a < b ? a : b;
}

AMD_FUNCTION float amd_unfused_product(float a, float b) {
#pragma clang fp contract(off)
    return a * b;
}

/* The series takes over where the other form would cancel its digits. */
AMD_FUNCTION float amd_tanh(float x) {
    float size = __builtin_fabsf(x);
    if (size >= 0.25f)
        return __builtin_copysignf(1.0f - 2.0f / (__builtin_expf(2.0f * size) + 1.0f), x);
    float square = x * x;
    float tail = 17.0f / 315.0f - square * (62.0f / 2835.0f);
    return x * (1.0f - square * (1.0f / 3.0f - square * (2.0f / 15.0f - square * tail)));
}

#undef threadIdx
#undef blockIdx
#undef gridDim
#define threadIdx (amd_pair{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (amd_pair{__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y()})
#define gridDim (amd_pair{__builtin_amdgcn_grid_size_x() / THREADS})
#define uint2 amd_pair
#define uint4 amd_quad

#define __syncthreads amd_barrier
#define __shfl_xor_sync(lanes, value, distance) amd_shuffle_xor(value, distance)
#define __byte_perm amd_pick_bytes
#define __popc __builtin_popcount
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define __fmul_rn amd_unfused_product
#define __fmaf_rn __builtin_fmaf
#define expf __builtin_expf
#define logf __builtin_logf
#define tanhf amd_tanh
#define sqrtf __builtin_sqrtf
#define fmaxf __builtin_fmaxf
#define fabsf __builtin_fabsf
#define rintf __builtin_rintf
#define isnan __builtin_isnan
#define min amd_min

#endif

#include "kernels/dialects/cuda.h"

#endif
