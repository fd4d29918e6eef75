/* Ops whose descriptors have been checked, as the tuned and portable routes take them. */
#ifndef GHAL_CHECKED_H
#define GHAL_CHECKED_H

#include <gpuhal/ops.h>

#include "ops/launch.h"
#include "ops/op.h"

enum { GHAL_MAX_PRODUCTS = 3 };

typedef struct ghal_product {
    const gpuhal_weight_info *weight;
    ghal_tensor output; /* [rows, slots, tokens] */
    ghal_tensor bias;   /* [rows, experts] */
} ghal_product;

/* Always in the experts' form: without ids there is one slot and one expert. Nothing is empty. */
typedef struct ghal_matmul {
    bool precise;
    uint32_t first_column; /* of the weight; zero outside ghal_matmul_in_parts */
    uint32_t columns;
    uint32_t slots;
    uint32_t tokens;
    ghal_tensor input; /* [columns, slots or 1, tokens] */
    uint32_t product_count;
    ghal_product products[GHAL_MAX_PRODUCTS];
    const gpuhal_weight_info *gate; /* the gate and the residual go with the first product */
    bool gelu;
    ghal_tensor residual;
    ghal_tensor norm_weight;
    float norm_epsilon;
    ghal_tensor ids; /* [slots, tokens] */
} ghal_matmul;

typedef struct ghal_cache {
    ghal_tensor keys;
    ghal_tensor values;
    ghal_tensor positions;
    ghal_tensor sequences;
} ghal_cache;

typedef struct ghal_attention {
    ghal_cache cache;
    ghal_tensor queries;
    ghal_tensor output;
    ghal_tensor lengths;
    attention_args args; /* but for `splits`, and the fields that binding sets */
} ghal_attention;

/* Pieces that several routes share. */
gpuhal_status ghal_check_weight(const ghal_op *op, const gpuhal_weight *weight, const char *name,
                                uint32_t max_rank, const gpuhal_weight_info **info);
gpuhal_status ghal_check_head_size(const ghal_op *op, uint32_t head_size);
gpuhal_status ghal_check_cache(const ghal_op *op, const gpuhal_kv_cache *given, uint32_t tokens,
                               ghal_cache *cache);
/* An F32 input called `name`, and an output of its shape. */
gpuhal_status ghal_check_pair(const ghal_op *op, const gpuhal_view *from, const char *name,
                              const gpuhal_view *to, ghal_tensor *input, ghal_tensor *output);
/* `summaries` is ghal_summaries_of(input), in the op's scratch memory. */
gpuhal_status ghal_launch_norm(const ghal_op *op, gpuhal_norm_kind kind, float epsilon,
                               const ghal_tensor *input, const ghal_tensor *weight,
                               const ghal_tensor *bias, const ghal_tensor *output,
                               const ghal_tensor *summaries);
gpuhal_status ghal_portable_matmul(const ghal_op *op, const ghal_matmul *matmul);

/* A dialect's products over an input that it first rounds, in a layout of its own. They
 * take the portable matmul's bindings and scalars. */
typedef struct ghal_integer_route {
    const ghal_kernel *(*kernel_for)(gpuhal_type type); /* NULL for a type that has none */
    uint32_t rows;                                      /* a workgroup */
    uint32_t (*row_floats)(uint32_t columns);           /* a rounded row's size, in floats */
    gpuhal_status (*round)(const ghal_op *op, const ghal_tensor *input, const ghal_tensor *rounded);
} ghal_integer_route;

/* The portable route, but with `route`'s kernel for each weight that has one. */
gpuhal_status ghal_stepwise_matmul(const ghal_op *op, const ghal_matmul *matmul,
                                   const ghal_integer_route *route);

/* Runs `groups` workgroups for each split, of a kernel with the portable attention's bindings and
 * scalars, and merges the splits. Each token has an equal share of `groups`. It makes more splits
 * where a workgroup could not get through one. Nothing is bound in `launch` yet. */
gpuhal_status ghal_launch_attention(ghal_launch *launch, const ghal_kernel *kernel,
                                    const ghal_attention *attention, uint64_t groups,
                                    uint32_t splits);

/* Its steps, for a dialect whose grids are its own. */

/* Binds attention_buffers, with `output` in place of the op's own, and completes `args`. */
void ghal_bind_attention(ghal_launch *launch, const ghal_attention *attention,
                         const ghal_tensor *output, attention_args *args);
/* Where attention in `splits` pieces writes: the op's output, or scratch for ghal_merge_attention.
 */
gpuhal_status ghal_attention_target(const ghal_op *op, const ghal_attention *attention,
                                    uint32_t splits, ghal_tensor *target);
attention_merge_args ghal_bind_merge(ghal_launch *launch, const ghal_tensor *parts, uint32_t splits,
                                     const ghal_tensor *output);
gpuhal_status ghal_merge_attention(const ghal_op *op, const ghal_attention *attention,
                                   uint32_t splits, const ghal_tensor *parts);

#define GHAL_BIND_CACHE(launch, args, name, tensor, access)                                  \
    (GHAL_BIND(launch, args, name, tensor, access), (args).name##_s3 = (tensor)->strides[3], \
     (args).capacity = (tensor)->shape[2], (args).sequence_count = (tensor)->shape[3])

#endif
