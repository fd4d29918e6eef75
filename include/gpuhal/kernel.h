/* The caller's own kernels, in a device's own language; portable.h has those that are written once
 * for all. Everything here is thread-safe.
 *
 * A kernel takes its bindings in order, then one block of scalars. In CUDA that is
 *     extern "C" __global__ void name(float *first, const float *second, struct scalars s)
 * and in OpenCL C, where a last `local` pointer may take the dispatch's shared_size bytes,
 *     kernel void name(global float *first, global const float *second, struct scalars s)
 * A GPU runs whole workgroups, so a kernel compares its index with the size that it needs. */
#ifndef GPUHAL_KERNEL_H
#define GPUHAL_KERNEL_H

#include <gpuhal/base.h>

GPUHAL_BEGIN_DECLS

#define GPUHAL_MAX_BINDINGS 16
#define GPUHAL_MAX_SCALAR_SIZE 128

typedef enum gpuhal_language {
    GPUHAL_LANGUAGE_HOST = 0,   /* `function`, for the CPU and the mock */
    GPUHAL_LANGUAGE_CUDA_C = 1, /* compiled with NVRTC */
    GPUHAL_LANGUAGE_PTX = 2,
    GPUHAL_LANGUAGE_CUBIN = 3, /* a cubin or a fatbin */
    GPUHAL_LANGUAGE_SPIRV = 4,
    GPUHAL_LANGUAGE_OPENCL_C = 5,
    GPUHAL_LANGUAGE_WGSL = 6,
    GPUHAL_LANGUAGE_METAL = 7, /* Metal Shading Language source */
    GPUHAL_LANGUAGE_HIP = 8,   /* compiled with hiprtc, which is given CUDA C too */
    GPUHAL_LANGUAGE_HSACO = 9, /* an AMD code object, or clang's bundle of them */
} gpuhal_language;

/* A compile-time constant: a macro in source code, an array entry for a host function. */
typedef struct gpuhal_constant {
    const char *name;
    int64_t value;
} gpuhal_constant;

/* One workgroup of a host kernel: the threads from `begin` up to `end` on each axis, clipped to the
 * global size. Workgroups run in any order, several at once, in the default floating-point mode. */
typedef struct gpuhal_host_call {
    void *const *bindings;
    const uint64_t *binding_sizes;
    const void *scalars;      /* aligned to 8 bytes */
    const int64_t *constants; /* in the descriptor's order */
    void *shared;             /* the dispatch's shared_size bytes, aligned to 64, this call's own */
    void *user;
    uint32_t global_size[3];
    uint32_t begin[3];
    uint32_t end[3];
} gpuhal_host_call;

typedef void (*gpuhal_host_function)(const gpuhal_host_call *call);

enum {
    /* `code` never changes or goes away, so kernels made from it can share one module. */
    GPUHAL_KERNEL_STATIC_CODE = 1 << 0,
    /* It may start before the previous kernel ends, and waits for that one itself before touching
     * mutable memory (CUDA's griddepcontrol.wait). Ignored where the device cannot overlap. */
    GPUHAL_KERNEL_OVERLAP = 1 << 1,
    /* On OpenCL and Level Zero, a ulong follows each binding's pointer: the bytes to add to it.
     * That spares the sub-buffer that a binding at an offset otherwise needs. Ignored elsewhere. */
    GPUHAL_KERNEL_OFFSETS = 1 << 2,
};

typedef struct gpuhal_kernel_desc {
    size_t struct_size;
    gpuhal_language language;
    uint32_t flags;
    const void *code;
    size_t code_size;  /* may be zero for text that ends in NUL */
    const char *entry; /* the function's name in `code`; a label for a host kernel */
    gpuhal_host_function function;
    void *user;
    uint32_t binding_count;
    uint32_t scalar_size;
    uint32_t local_size[3]; /* threads a workgroup. Default: 64 by 1 by 1 */
    uint32_t constant_count;
    const gpuhal_constant *constants;
    const char *include_directory; /* for source code; the installed decoders' folder, say */
} gpuhal_kernel_desc;

/* On GPUHAL_ERROR_COMPILE the message holds the compiler's log. */
GPUHAL_API gpuhal_status gpuhal_kernel_create(gpuhal_device *device, const gpuhal_kernel_desc *desc,
                                              gpuhal_kernel **kernel);
GPUHAL_API void gpuhal_kernel_release(gpuhal_kernel *kernel);

/* A CUfunction. */
GPUHAL_API uint64_t gpuhal_kernel_native(const gpuhal_kernel *kernel);

typedef enum gpuhal_access {
    GPUHAL_ACCESS_READ_WRITE = 0,
    GPUHAL_ACCESS_READ = 1,
    GPUHAL_ACCESS_WRITE = 2,
} gpuhal_access;

typedef struct gpuhal_binding {
    gpuhal_buffer *buffer;
    uint64_t offset; /* a multiple of the device's binding_alignment */
    uint64_t size;   /* default: to the buffer's end */
    gpuhal_access access;
} gpuhal_binding;

typedef struct gpuhal_dispatch_desc {
    size_t struct_size;
    gpuhal_kernel *kernel;
    /* In threads. Zero on the first axis runs nothing; on the others it means 1. */
    uint32_t global_size[3];
    uint32_t shared_size; /* workgroup memory beyond what the code declares */
    uint32_t binding_count;
    uint32_t scalar_size;
    const gpuhal_binding *bindings;
    const void *scalars;
} gpuhal_dispatch_desc;

/* Queues a kernel. The bindings and scalars are copied during the call. */
GPUHAL_API gpuhal_status gpuhal_queue_dispatch(gpuhal_queue *queue,
                                               const gpuhal_dispatch_desc *desc);

GPUHAL_END_DECLS
#endif
