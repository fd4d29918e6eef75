/* Launching the library's own kernels for one op. */
#ifndef GHAL_LAUNCH_H
#define GHAL_LAUNCH_H

#include <gpuhal/device.h>
#include <gpuhal/kernel.h>
#include <gpuhal/weight.h>

#include "kernels/ops/signatures.h"
#include "ops/tensor.h"

typedef uint32_t u32;
PORTABLE_KERNELS(DECLARE_SCALARS)

typedef enum ghal_portable {
#define PORTABLE_ENUMERATOR(name, decodes) GHAL_PORTABLE_##name,
    PORTABLE_KERNELS(PORTABLE_ENUMERATOR) GHAL_PORTABLE_COUNT
} ghal_portable;

/* Code that the build embeds; see cmake/Embed.cmake. */
typedef struct ghal_blob {
    const void *bytes;
    size_t size;
} ghal_blob;

/* One of the library's kernels. It is static: its address is its key in the device's cache. */
typedef struct ghal_kernel {
    const char *name;
    gpuhal_host_function function;
    const ghal_blob *code;
    uint32_t threads;         /* a workgroup */
    gpuhal_language language; /* where it is not the dialect's */
    bool takes_codebook;      /* of the type in `variant`, as one more binding */
} ghal_kernel;

/* An op under way. With no queue it is only being explained, and `text` gathers kernels' names. */
typedef struct ghal_op {
    gpuhal_device *device;
    const gpuhal_device_info *info;
    const struct ghal_dialect *dialect;
    bool tuned; /* whether tuned kernels may be used */
    gpuhal_queue *queue;
    char *text;
    size_t text_size;
    struct ghal_op_needs *needs; /* optional, while explaining */
} ghal_op;

/* A dispatch being put together: bind in the kernel's order, then run. */
typedef struct ghal_launch {
    const ghal_op *op;
    uint32_t binding_count;
    gpuhal_binding bindings[GPUHAL_MAX_BINDINGS];
    uint32_t shared_size;
    uint32_t variant; /* a dialect that specialises kernels gets this as the constant VARIANT */
} ghal_launch;

/* Bindings start at the device's alignment, so these return how far into the binding the data is:
 * in bytes, and in the tensor's elements. An absent one repeats another binding. */
uint32_t ghal_bind_bytes(ghal_launch *launch, gpuhal_buffer *buffer, uint64_t offset, uint64_t size,
                         gpuhal_access access);
uint32_t ghal_bind(ghal_launch *launch, const ghal_tensor *tensor, gpuhal_access access);

/* Binds a tensor, and sets the fields that interface.h's TENSOR declares. */
#define GHAL_BIND(launch, args, name, tensor, access)      \
    ((args).name##_at = ghal_bind(launch, tensor, access), \
     (args).name##_s1 = (tensor)->strides[1], (args).name##_s2 = (tensor)->strides[2])

/* Runs x by y by z workgroups. */
gpuhal_status ghal_launch_grid(ghal_launch *launch, const ghal_kernel *kernel, uint32_t x,
                               uint32_t y, uint32_t z, const void *scalars, uint32_t scalar_size);

/* Runs workgroups that are numbered in a line. The line is folded to fit the device, so the scalars
 * start with a u32 that is set to `groups`, and the kernel skips those past it. */
gpuhal_status ghal_launch_line(ghal_launch *launch, const ghal_kernel *kernel, uint64_t groups,
                               void *scalars, uint32_t scalar_size);

#define GHAL_LAUNCH_PORTABLE(launch, name, groups, args)                                     \
    ghal_launch_line(launch, &(launch)->op->dialect->portable[GHAL_PORTABLE_##name], groups, \
                     &(args), sizeof(name##_args))

/* The queue's scratch memory, of at least `size` bytes. Ask once in an op: a larger size replaces
 * it. While explaining, the buffer is a stand-in that is never bound. */
gpuhal_status ghal_op_scratch(const ghal_op *op, uint64_t size, gpuhal_buffer **buffer);

/* An op whose scratch memory grows with its tokens takes them in batches of about this much. */
enum { GHAL_BATCH_SCRATCH = 16 << 20 };

/* Whether the device may be one that ends long loops early; see LONGEST_RUN. */
static inline bool ghal_cuts_loops_short(const ghal_op *op) {
    return op->info->kind == GPUHAL_DEVICE_SOFTWARE;
}

/* Binds the table that the decoder of type `launch->variant` reads; absent if it reads none. */
gpuhal_status ghal_bind_codebook(ghal_launch *launch);

/* Sets the fields that interface.h's ENCODING declares. */
#define GHAL_BIND_SOURCE(launch, args, type_info, factor, buffer, offset, size) \
    ((launch)->variant = (args).type = (type_info)->type,                       \
     (args).block_shift = (uint32_t)__builtin_ctz((type_info)->block_weights),  \
     (args).block_bytes = (type_info)->block_bytes, (args).scale = (factor),    \
     (args).source_at = ghal_bind_bytes(launch, buffer, offset, size, GPUHAL_ACCESS_READ))

/* ENCODING's `type`: for the CPU's bands, a row's blocks are above the low byte. */
static inline uint32_t ghal_encoding_of(const gpuhal_weight_info *weight) {
    const uint64_t blocks = weight->shape[0] / gpuhal_type_get_info(weight->type)->block_weights;
    return weight->type | (weight->layout == GPUHAL_LAYOUT_OPTIMAL ? (uint32_t)blocks << 8 : 0);
}

/* The same for a segment of a weight, with the fields that say which rows it holds. */
#define GHAL_BIND_SEGMENT(launch, args, weight, segment)                                      \
    (GHAL_BIND_SOURCE(launch, args, gpuhal_type_get_info((weight)->type), (weight)->scale,    \
                      (segment)->buffer, (segment)->offset,                                   \
                      (segment)->row_count * (weight)->row_size),                             \
     (args).type = ghal_encoding_of(weight), (args).row_bytes = (uint32_t)(weight)->row_size, \
     (args).first_row = (uint32_t)(segment)->first_row,                                       \
     (args).row_count = (uint32_t)(segment)->row_count)

#endif
