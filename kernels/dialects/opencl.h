/* The portable kernels' prelude for OpenCL C 1.2; common.h has the contract. Kernels take their
 * bindings as GPUHAL_KERNEL_OFFSETS says. */
#ifndef GPUHAL_DIALECTS_OPENCL_H
#define GPUHAL_DIALECTS_OPENCL_H

#include <gpuhal/type_list.h>

#include "kernels/dialects/opencl_lanes.h"
#include "kernels/dialects/shared.h"
#include "kernels/dialects/signature.h"
#include "kernels/formats/decoders.h"

typedef ulong byte_offset;
typedef float long_sum;

#define THREAD ((u32)get_local_id(0))
#define THREADS PORTABLE_THREADS
#define UNROLL _Pragma("unroll")
#define NEGATIVE_INFINITY (-INFINITY)

#define to_byte_offset(x) ((byte_offset)(x))
#define from_long_sum(x) (x)
#define float_to_u32(x) ((u32)(x))
#define float_exp exp
#define float_log log
#define float_tanh tanh
#define float_sqrt sqrt
#define float_max fmax
#define float_abs fabs
#define float_round rint
#define is_nan isnan
#define min_u32(a, b) min((u32)(a), (u32)(b))
/* A compiler may fuse a plain product with a later sum, but must leave an fma as it is. */
#define rounded_product(a, b) fma(a, b, 0.0f)
#define product_error(a, b) fma(a, b, -rounded_product(a, b))
/* Global too, since an op may write in place what other threads have read. */
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define DEFINE_REDUCTION(name, type, combine)                              \
    FORMAT_FUNCTION type name(type value, local u32 *bits) {               \
        REDUCE_IN_SLOTS(value, bits, THREAD, as_uint, as_##type, combine); \
        return value;                                                      \
    }

DEFINE_REDUCTION(reduce_sum, float, ADD_VALUES)
DEFINE_REDUCTION(reduce_max, float, fmax)
DEFINE_REDUCTION(reduce_min, uint, min)

#define group_sum(x) reduce_sum(x, reduced_bits)
#define group_max(x) reduce_max(x, reduced_bits)
#define group_min_u32(x) reduce_min(x, reduced_bits)

FORMAT_FUNCTION ushort bf16_bits(float value) {
    u32 bits = as_uint(value);
    return (ushort)BF16_BITS(bits, isnan(value));
}

#define read_f32(buffer, i) (((global const float *)(buffer))[i])
#define read_u32(buffer, i) (((global const u32 *)(buffer))[i])
#define read_u16(buffer, i) ((u32)((global const ushort *)(buffer))[i])
#define read_f16(buffer, i) vload_half(i, (global const half *)(buffer))
#define write_f32(buffer, i, value) (((global float *)(buffer))[i] = (value))
#define write_u32(buffer, i, value) (((global u32 *)(buffer))[i] = (value))
#define write_u16(buffer, i, value) (((global ushort *)(buffer))[i] = (value)&0xffffu)
#define write_f16(buffer, i, value) vstore_half_rte(value, i, (global half *)(buffer))
#define write_bf16(buffer, i, value) (((global ushort *)(buffer))[i] = bf16_bits(value))

#define DECODE_CASE(NAME, name, id, weights, bytes) \
    case id:                                        \
        return decode_##name(block, 0u, first, false);

/* Not inlined, so that one program serves every type and holds each decoder once. */
__attribute__((noinline, unused)) static lanes_f decode_any(u32 type, global const uchar *block,
                                                            u32 first) {
    switch (type) { GPUHAL_WEIGHT_TYPES(DECODE_CASE) }
    return 0.0f;
}

FORMAT_FUNCTION float decode_float(u32 type, global const uchar *at) {
    RETURN_ONE_FLOAT(type, at, 0);
}

#define decode_run(buffer, offset, first, out) \
    vstore8(decode_any(args.type, (buffer) + (offset), first), 0, out)
#define decode_single(buffer, offset) decode_float(args.type, (buffer) + (offset))

#define OFFSET_PARAMETERS(name) global uchar *name, ulong name##_offset,
#define BUFFER_PARAMETER(name) global uchar *name,
#define BUFFER_ARGUMENT(name) name + name##_offset,
#define KERNEL_BODY(name)                                                         \
    __attribute__((always_inline)) static void portable_##name##_body(            \
        name##_buffers(BUFFER_PARAMETER) const name##_args args, const u32 GROUP, \
        local float *shared_floats, local u32 *reduced_bits)

#define SCALARS_BY_VALUE(type) const type args
#define SCALARS_IN_BUFFER(type) global const uchar *spilled, ulong spilled_offset
#define FETCH_BY_VALUE(type)
#define FETCH_IN_BUFFER(type) const type args = *(global const type *)(spilled + spilled_offset);

/* Without the last barrier, PoCL 3 has every thread follow the first through a branch that leads to
 * the end. */
#define KERNEL_SHARING(name, floats)                                                              \
    KERNEL_BODY(name);                                                                            \
    kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void portable_##name(             \
        name##_buffers(OFFSET_PARAMETERS) BY_PASSING(SCALARS_, name)(name##_args)) {              \
        local float shared_floats[floats] __attribute__((aligned(16)));                           \
        local u32 reduced_bits[REDUCTION_SLOTS];                                                  \
        BY_PASSING(FETCH_, name)                                                                  \
        (name##_args) ulong group = (ulong)get_group_id(1) * get_num_groups(0) + get_group_id(0); \
        if (group < args.groups) {                                                                \
            portable_##name##_body(name##_buffers(BUFFER_ARGUMENT) args, (u32)group,              \
                                   shared_floats, reduced_bits);                                  \
            barrier(CLK_LOCAL_MEM_FENCE);                                                         \
        }                                                                                         \
    }                                                                                             \
    KERNEL_BODY(name)

#define KERNEL(name) KERNEL_SHARING(name, SHARED_FLOATS)

#endif
