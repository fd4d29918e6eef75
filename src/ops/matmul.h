/* A checked matmul, and the routes and tests that several dialects' rules share. */
#ifndef GHAL_MATMUL_H
#define GHAL_MATMUL_H

#include "ops/rules.h"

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

/* The binding of product `index`, in a signature that has <name>0, <name>1 and <name>2. */
#define GHAL_NTH_BINDING(launch, name, index)                                                      \
    ((gpuhal_binding *[GHAL_MAX_PRODUCTS]){&(launch)->buffers.name##0, &(launch)->buffers.name##1, \
                                           &(launch)->buffers.name##2}[index])

/* By a tuned kernel, or else the portable one. Neither applies a scale for each expert. */
gpuhal_status ghal_route_matmul(const ghal_op *op, const ghal_matmul *matmul);
gpuhal_status ghal_portable_matmul(const ghal_op *op, const ghal_matmul *matmul);

/* Whether one of its weights has a scale for each expert, and the route for one that does. */
bool ghal_has_expert_scales(const ghal_matmul *matmul);
gpuhal_status ghal_scaled_matmul(const ghal_op *op, const ghal_matmul *matmul);

/* The fewest tokens for which the portable tiles beat each kind of matvec. */
typedef enum ghal_tile_threshold {
    GHAL_BEATS_PORTABLE = 12,
    GHAL_BEATS_FLOATS = 32,
    GHAL_BEATS_INTEGERS = 64,
} ghal_tile_threshold;

/* A dialect's products over activations that it first quantises, in a layout of its own. They
 * have the portable matmul's signature. */
typedef struct ghal_integer_route {
    const ghal_kernel *(*kernel_for)(gpuhal_type type); /* NULL for a type that has none */
    uint32_t rows;                                      /* a workgroup */
    ghal_tile_threshold tiles_from;
    uint32_t (*row_floats)(uint32_t columns); /* a quantised row's size, in floats */
    gpuhal_status (*quantise)(const ghal_op *op, const ghal_tensor *input,
                              const ghal_tensor *quantised);
} ghal_integer_route;

/* The portable route, but with `route`'s kernel for each weight that has one. */
gpuhal_status ghal_stepwise_matmul(const ghal_op *op, const ghal_matmul *matmul,
                                   const ghal_integer_route *route);

/* A kernel with the portable matmul's signature. It runs `passes` workgroups for each `rows`. */
typedef struct ghal_product_kernel {
    const ghal_kernel *kernel;
    uint32_t rows;
    uint64_t passes;
} ghal_product_kernel;

/* The portable tiled kernels. For experts they take, in place of the ids, the tiles that
 * ghal_group_tokens writes to a tensor of ghal_groups_of's shape. */
bool ghal_takes_tiles(const ghal_op *op, const ghal_matmul *matmul, ghal_tile_threshold fewest);
ghal_product_kernel ghal_tile_kernel(const ghal_op *op, const ghal_matmul *matmul);
ghal_tensor ghal_groups_of(const ghal_matmul *matmul);
gpuhal_status ghal_group_tokens(const ghal_op *op, const ghal_matmul *matmul,
                                const ghal_tensor *groups);

/* Where a product has too few tiles to fill the device, the shape of its sums for each split of the
 * columns: [rows, splits, tokens]. Otherwise it is empty. */
ghal_tensor ghal_splits_of(const ghal_op *op, const ghal_matmul *matmul,
                           const gpuhal_weight_info *weight);
gpuhal_status ghal_sum_splits(const ghal_op *op, const ghal_matmul *matmul, const ghal_tensor *sums,
                              const ghal_product *product, const ghal_tensor *gate,
                              const ghal_tensor *residual);

static inline bool ghal_input_loads_wide(const ghal_matmul *matmul) {
    return ghal_tensor_aligned(&matmul->input, GHAL_WIDE_LOAD) &&
           ghal_tensor_aligned(&matmul->norm_weight, GHAL_WIDE_LOAD);
}

/* True too where there is none, or one expert. */
static inline bool ghal_bias_is_packed(const ghal_product *product) {
    return !product->bias.strides[1] || product->bias.strides[1] == product->bias.shape[0];
}

/* Parts start at multiples of this many columns, which keeps every type's wide loads aligned. */
enum { GHAL_PART_UNIT = 4096 };

/* Whether a matmul is the sum of its products over parts of the columns. */
static inline bool ghal_matmul_is_linear(const ghal_matmul *matmul) {
    return matmul->product_count == 1 && !matmul->gate && !matmul->norm_weight.buffer;
}

/* For a kernel that can hold `most` columns of the input: calls `run` for each part, and all
 * but the first add to the output. One that is not linear has to fit. */
gpuhal_status ghal_matmul_in_parts(const ghal_op *op, const ghal_matmul *matmul, uint32_t most,
                                   gpuhal_status (*run)(const ghal_op *, const ghal_matmul *));

/* The bytes of each row that come before a part. */
static inline uint64_t ghal_part_offset(const ghal_matmul *part, const gpuhal_weight_info *weight) {
    return weight->row_size * part->first_column / weight->shape[0];
}

/* The bits of `options` that hold for all of a matmul's products. */
static inline uint32_t ghal_matmul_options(const ghal_matmul *matmul) {
    return (matmul->norm_weight.buffer ? WITH_WEIGHT : 0) | (matmul->ids.buffer ? WITH_IDS : 0) |
           (matmul->gelu ? WITH_GELU : 0);
}

/* The bits that FINISH_PRODUCT reads. */
static inline uint32_t ghal_fusion_options(const ghal_matmul *matmul, const ghal_product *product,
                                           const ghal_tensor *gate, const ghal_tensor *residual) {
    return (product->bias.buffer ? WITH_BIAS : 0) | (gate->buffer ? WITH_GATE : 0) |
           (matmul->gelu ? WITH_GELU : 0) | (residual->buffer ? WITH_RESIDUAL : 0);
}

#endif
