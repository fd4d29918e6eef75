/* A kernel's signature is two macros, from which C and every kernel language declare its bindings
 * and scalars. <kernel>_buffers(B) lists the bindings. <kernel>_scalars(U, F) lists u32 and float
 * fields. */
#ifndef GPUHAL_SIGNATURE_H
#define GPUHAL_SIGNATURE_H

/* The threads of a workgroup on a GPU, and the floats that they share. */
#define PORTABLE_THREADS 128u
#define SHARED_FLOATS 640u

/* The gpuhal_type ids of two float types. */
#define OUTPUT_F32 0u
#define OUTPUT_F16 1u

/* clang-format off */
/* The index of a tensor's first element in its binding, and its strides in elements. */
#define TENSOR(U, name) U(name##_at) U(name##_s1) U(name##_s2)
/* `source_at` is in bytes. A block holds 1 << block_shift weights. */
#define ENCODING(U, F) U(type) U(block_shift) U(block_bytes) U(source_at) F(scale)
/* clang-format on */

/* The block of scalars, in dialects that have structs. `groups` is the number of workgroups. */
#define SCALAR_U32(name) u32 name;
#define SCALAR_FLOAT(name) float name;
#define DECLARE_SCALARS(name, decodes)           \
    typedef struct name##_args {                 \
        u32 groups;                              \
        name##_scalars(SCALAR_U32, SCALAR_FLOAT) \
    } name##_args;

#endif
