/* What the tuned kernels start from: the portable prelude, and wrappers for a few instructions. */
#pragma once

#include "kernels/dialects/cuda.h"

#include "kernels/dialects/common.h"
#include "kernels/ops/signatures.h"

#include "backends/cuda/ops/interface.h"

PORTABLE_KERNELS(DECLARE_SCALARS)

enum {
#define TYPE_ID(NAME, name, id, weights, bytes) ID_##NAME = (id),
    GPUHAL_WEIGHT_TYPES(TYPE_ID)
};

/* A kernel's last parameter, which scalars_of(passed) reads whether or not the scalars spill. */
#define SCALARS_PARAMETER(name) const __grid_constant__ passed_scalars<name##_args> passed

extern __shared__ __align__(128) unsigned char dynamic_memory[];

FORMAT_FUNCTION u32 shared_address(const void *pointer) {
    return (u32)__cvta_generic_to_shared(pointer);
}

template <class T> FORMAT_FUNCTION T *shared_at(u32 address) {
    return (T *)__cvta_shared_to_generic(address);
}

/* Keeps a value in a register, where the compiler would work it out again inside a loop. */
FORMAT_FUNCTION u32 pinned(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

/* Tells the compiler that a value is the same in every lane, so that it can use uniform registers.
 */
FORMAT_FUNCTION u32 uniform(u32 value) {
    return __shfl_sync(WHOLE_WARP, value, 0);
}

/* As activate, in a fifth of the instructions, which the tensor cores would wait for. */
FORMAT_FUNCTION float activate_quickly(float x, bool gelu) {
    const float argument = gelu ? 1.5957691216f * x * (1.0f + 0.044715f * x * x) : x;
    return __fdividef(x, 1.0f + __expf(-argument));
}

/* The compiler would make two instructions of it. */
FORMAT_FUNCTION u32 select_bits(u32 mask, u32 ones, u32 zeros) {
    asm("lop3.b32 %0, %0, %1, %2, 0xe4;" : "+r"(ones) : "r"(zeros), "r"(mask));
    return ones;
}

FORMAT_FUNCTION void prefetch_line(const void *at) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

struct larger_index {
    FORMAT_FUNCTION u32 operator()(u32 a, u32 b) const {
        return max(a, b);
    }
};

FORMAT_FUNCTION u32 warp_largest(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(WHOLE_WARP, value);
#else
    return warp_reduce(value, larger_index());
#endif
}

#if __CUDA_ARCH__ >= 800
/* Until the barrier's phase of that parity is over. */
FORMAT_FUNCTION void await_barrier(u32 barrier, u32 parity) {
    asm volatile("{ .reg .pred done;\nagain:\n"
#if __CUDA_ARCH__ >= 900
                 "mbarrier.try_wait"
#else
                 "mbarrier.test_wait"
#endif
                 ".parity.shared.b64 done, [%0], %1;\n"
                 "@!done bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

/* Sixteen bytes from global memory to a shared address. */
FORMAT_FUNCTION void copy_async(u32 to, const void *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}
#endif

/* One float from global to shared memory, by the thread's next await_async_floats. */
FORMAT_FUNCTION void copy_float_async(float *to, const float *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(to)), "l"(from)
                 : "memory");
#else
    *to = *from;
#endif
}

FORMAT_FUNCTION void await_async_floats() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
