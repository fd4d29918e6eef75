/* The portable kernels' prelude for CUDA, and through hip.h for HIP; common.h has the contract. */
#ifndef GPUHAL_DIALECTS_CUDA_H
#define GPUHAL_DIALECTS_CUDA_H

#include <gpuhal/type_list.h>

#include "kernels/dialects/cuda_lanes.h"
#include "kernels/dialects/shared.h"
#include "kernels/dialects/signature.h"
#include "kernels/formats/decoders.h"

typedef unsigned long long byte_offset;
typedef float long_sum;

#define THREAD threadIdx.x
#define THREADS PORTABLE_THREADS
#define UNROLL _Pragma("unroll")
#define NEGATIVE_INFINITY __uint_as_float(0xff800000u)
#define WHOLE_WARP 0xffffffffu

#define to_byte_offset(x) ((byte_offset)(x))
#define from_long_sum(x) (x)
#define float_to_u32(x) ((u32)(x))
#define float_exp expf
#define float_tanh tanhf
#define float_log logf
#define float_sqrt sqrtf
#define float_max fmaxf
#define float_abs fabsf
#define float_round rintf
#define is_nan isnan
#define min_u32(a, b) min((u32)(a), (u32)(b))
#define rounded_product __fmul_rn
#define product_error(a, b) __fmaf_rn(a, b, -__fmul_rn(a, b))
#define group_barrier __syncthreads

/* With GPUHAL_KERNEL_OVERLAP: lets the next kernel start, and waits for the last one's results.
 * Every thread block waits, so that a kernel's end implies the end of all before it. */
FORMAT_FUNCTION void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

FORMAT_FUNCTION void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

struct add_values {
    FORMAT_FUNCTION float operator()(float a, float b) const {
        return a + b;
    }
};

struct larger_value {
    FORMAT_FUNCTION float operator()(float a, float b) const {
        return fmaxf(a, b);
    }
};

struct smaller_index {
    FORMAT_FUNCTION u32 operator()(u32 a, u32 b) const {
        return min(a, b);
    }
};

/* Over each run of WIDTH lanes. */
template <u32 WIDTH = 32, class T, class Combine>
FORMAT_FUNCTION T warp_reduce(T value, Combine combine) {
    UNROLL
    for (u32 distance = WIDTH / 2; distance; distance /= 2)
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

template <class T, u32 COUNT = THREADS, class Combine>
FORMAT_FUNCTION T group_reduce(T value, Combine combine) {
    __shared__ T partial[COUNT / 32];
    value = warp_reduce(value, combine);
    __syncthreads();
    if (THREAD % 32 == 0)
        partial[THREAD / 32] = value;
    __syncthreads();
    value = partial[0];
    UNROLL
    for (u32 warp = 1; warp < COUNT / 32; warp++)
        value = combine(value, partial[warp]);
    return value;
}

#define group_sum(x) group_reduce<float>(x, add_values())
#define group_max(x) group_reduce<float>(x, larger_value())
#define group_min_u32(x) group_reduce<u32>(x, smaller_index())

FORMAT_FUNCTION u32 f32_bits(float value) {
    return __float_as_uint(value);
}

FORMAT_FUNCTION unsigned short f16_bits(float value) {
#ifdef __HIP__
    return __builtin_bit_cast(unsigned short, (_Float16)value);
#else
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#endif
}

FORMAT_FUNCTION unsigned short bf16_bits(float value) {
    u32 bits = __float_as_uint(value);
    return BF16_BITS(bits, isnan(value));
}

/* A kernel hides these with its own; see KERNEL_REHEARSED. */
constexpr bool is_rehearsed = false, is_live = true;

template <bool REHEARSED, class T> FORMAT_FUNCTION T load_element(const T *at) {
#if __CUDA_ARCH__ >= 900
    if (REHEARSED) /* or the L1 cache would keep what a rehearsal saw */
        return __ldcg(at);
#endif
    return *at;
}

#define LOAD_ELEMENT(T, buffer, i) load_element<is_rehearsed>((const T *)(buffer) + (i))
#define STORE_ELEMENT(T, buffer, i, value) \
    (is_live ? (void)(((T *)(buffer))[i] = (value)) : (void)0)
#define read_f32(buffer, i) LOAD_ELEMENT(float, buffer, i)
#define read_u32(buffer, i) LOAD_ELEMENT(u32, buffer, i)
#define read_u16(buffer, i) ((u32)LOAD_ELEMENT(unsigned short, buffer, i))
#define read_f16(buffer, i) float_from_half(LOAD_ELEMENT(unsigned short, buffer, i))
#define write_f32(buffer, i, value) STORE_ELEMENT(float, buffer, i, value)
#define write_u32(buffer, i, value) STORE_ELEMENT(u32, buffer, i, value)
#define write_u16(buffer, i, value) STORE_ELEMENT(unsigned short, buffer, i, (value)&0xffffu)
#define write_f16(buffer, i, value) STORE_ELEMENT(unsigned short, buffer, i, f16_bits(value))
#define write_bf16(buffer, i, value) STORE_ELEMENT(unsigned short, buffer, i, bf16_bits(value))

/* One or two 16-byte stores where the run is whole and aligned. */
template <class T, T (*ENCODE)(float)>
FORMAT_FUNCTION void write_run(T *to, const float (&values)[8], u32 count) {
    struct alignas(16) run {
        T bits[8];
    } encoded;
    UNROLL
    for (u32 i = 0; i < 8; i++)
        encoded.bits[i] = ENCODE(values[i]);
    if (count == 8 && (byte_offset)to % alignof(run) == 0) {
        *(run *)to = encoded;
        return;
    }
    UNROLL
    for (u32 i = 0; i < 8; i++)
        if (i < count)
            to[i] = encoded.bits[i];
}

#define WRITE_RUN(kind, to, at, values, count)                                                \
    write_run<decltype(kind##_bits(0)), kind##_bits>((decltype(kind##_bits(0)) *)(to) + (at), \
                                                     values, count);

struct decoded_run {
    float values[8];
};

#define DECODE_CASE(NAME, name, id, weights, bytes)  \
    case id:                                         \
        DECODE8(name, block, 0u, first, run.values); \
        break;

/* Not inlined, so that a module holds each decoder once. */
static __device__ __noinline__ decoded_run decode_any(u32 type, const unsigned char *block,
                                                      u32 first) {
    decoded_run run = {};
    switch (type) { GPUHAL_WEIGHT_TYPES(DECODE_CASE) }
    return run;
}

FORMAT_FUNCTION float decode_float(u32 type, const unsigned char *at) {
    RETURN_ONE_FLOAT(type, at, 0);
}

#define decode_run(buffer, offset, first, out)                                   \
    do {                                                                         \
        decoded_run decoded = decode_any(args.type, (buffer) + (offset), first); \
        UNROLL                                                                   \
        for (u32 each_lane = 0; each_lane < 8; each_lane++)                      \
            (out)[each_lane] = decoded.values[each_lane];                        \
    } while (0)
#define decode_single(buffer, offset) decode_float(args.type, (buffer) + (offset))

/* A kernel's last parameter is passed_scalars<its struct>, which scalars_of reads: the struct, or
 * past 128 bytes a binding that holds it. */
template <class T, bool SPILLS = (sizeof(T) > 128)> struct scalars_passing { typedef T type; };

template <class T> struct scalars_passing<T, true> { typedef const T *type; };

template <class T> using passed_scalars = typename scalars_passing<T>::type;

template <class T> FORMAT_FUNCTION const T &scalars_of(const T &passed) {
    return passed;
}

template <class T> FORMAT_FUNCTION const T &scalars_of(const T *passed) {
    return *passed;
}

#define BUFFER_PARAMETER(name) unsigned char *name,
#define BUFFER_ARGUMENT(name) name,
#define KERNEL_BODY(name)                                                                      \
    FORMAT_FUNCTION void name##_body(name##_buffers(BUFFER_PARAMETER) const name##_args &args, \
                                     u32 GROUP, float *shared_floats)

#define KERNEL(name) KERNEL_SHARING(name, SHARED_FLOATS)
#define KERNEL_SHARING(name, floats)                                                      \
    KERNEL_BODY(name);                                                                    \
    extern "C" __global__ void __launch_bounds__(THREADS) portable_##name(                \
        name##_buffers(BUFFER_PARAMETER) const passed_scalars<name##_args> passed) {      \
        const name##_args &args = scalars_of(passed);                                     \
        __shared__ __attribute__((aligned(16))) float shared_floats[floats];              \
        release_next_kernel();                                                            \
        await_previous_kernel();                                                          \
        byte_offset group = (byte_offset)blockIdx.y * gridDim.x + blockIdx.x;             \
        if (group < args.groups)                                                          \
            name##_body(name##_buffers(BUFFER_ARGUMENT) args, (u32)group, shared_floats); \
    }                                                                                     \
    KERNEL_BODY(name)

/* While it waits for the last kernel, a small grid runs once and writes nothing. That fetches its
 * code and scalars, which would otherwise take as long as its work. */
#if __CUDA_ARCH__ >= 900
#define REHEARSED_BODY(name)                                                                   \
    template <bool is_rehearsed>                                                               \
    FORMAT_FUNCTION void name##_body(name##_buffers(BUFFER_PARAMETER) const name##_args &args, \
                                     u32 GROUP, float *shared_floats, bool is_live)
#define KERNEL_REHEARSED(name)                                                                     \
    REHEARSED_BODY(name);                                                                          \
    extern "C" __global__ void __launch_bounds__(THREADS) portable_##name(                         \
        name##_buffers(BUFFER_PARAMETER) const passed_scalars<name##_args> passed) {               \
        const name##_args &args = scalars_of(passed);                                              \
        __shared__ __attribute__((aligned(16))) float shared_floats[SHARED_FLOATS];                \
        release_next_kernel();                                                                     \
        byte_offset group = (byte_offset)blockIdx.y * gridDim.x + blockIdx.x;                      \
        _Pragma("unroll 1") for (u32 pass = args.groups > 512; pass < 2; pass++) {                 \
            if (pass)                                                                              \
                await_previous_kernel();                                                           \
            if (group < args.groups)                                                               \
                name##_body<true>(name##_buffers(BUFFER_ARGUMENT) args, (u32)group, shared_floats, \
                                  pass);                                                           \
            __syncthreads();                                                                       \
        }                                                                                          \
    }                                                                                              \
    REHEARSED_BODY(name)
#endif

#endif
