/* The ops that only a graph makes, of calls that it has already checked. Each is one kernel, and
 * refuses whatever that kernel or the device cannot take, which leaves those calls as they were. So
 * none needs a second route, and none is in the API. */
#ifndef GHAL_FUSED_H
#define GHAL_FUSED_H

#include <gpuhal/ops.h>

#include "ops/list.h"

/* clang-format off */
#define GHAL_FUSED_OPS(X) \
    X(HEAD_STORE, head_store) \
    X(CONV_STEP, conv_step) \
    X(DELTA_STEP, delta_step) \
    X(GATED_NORM, gated_norm)
/* clang-format on */

/* Their numbers follow the API's. */
#define GHAL_OP_NUMBER(NAME, name) GHAL_NUMBER_OF_##NAME,
enum { GHAL_OPS(GHAL_OP_NUMBER) GHAL_FUSED_OPS(GHAL_OP_NUMBER) };
#define GHAL_FUSED(NAME) ((gpuhal_op)GHAL_NUMBER_OF_##NAME)

/* The queries, keys or values of a store. Each head gets an RMS norm, the rope unless it is a
 * value, and a Hadamard transform of each of its runs. */
typedef struct ghal_stored_heads {
    gpuhal_view input; /* [head size, heads, tokens] */
    gpuhal_view norm_weight;
    float epsilon;
    uint32_t run;       /* zero for no transform */
    gpuhal_view cells;  /* but for the queries */
    gpuhal_view output; /* a scatter's table, or the queries */
} ghal_stored_heads;

typedef struct gpuhal_head_store_desc {
    size_t struct_size;
    gpuhal_rope_desc rope; /* whose input and output are unused */
    ghal_stored_heads queries, keys, values;
} gpuhal_head_store_desc;

/* Where a step finds each sequence's state, and leaves it. The rows are packed states. */
typedef struct ghal_state_rows {
    gpuhal_view ids; /* optional, for one sequence: its row of `first` */
    gpuhal_view first;
    gpuhal_view last;
} ghal_state_rows;

/* A causal convolution of a state and the tokens that follow it, which keeps the next state. */
typedef struct gpuhal_conv_step_desc {
    size_t struct_size;
    bool has_silu;
    ghal_state_rows states; /* each [window - 1, channels] */
    gpuhal_view input;      /* [tokens, channels, sequences] */
    gpuhal_view weights;
    gpuhal_view output;
} gpuhal_conv_step_desc;

/* A delta net for one token of each sequence, with the functions of its inputs. */
typedef struct gpuhal_delta_step_desc {
    size_t struct_size;
    float scale;
    bool has_unit_keys; /* and queries, by an L2 norm */
    float epsilon;
    bool has_logistic; /* of the betas */
    ghal_state_rows states;
    gpuhal_view values, queries, keys, gates, betas;
    gpuhal_view rates; /* optional, [heads]: a gate is this times the softplus of what is given */
    gpuhal_view output;
} gpuhal_delta_step_desc;

/* An RMS norm, times the SiLU of a gate. */
typedef struct gpuhal_gated_norm_desc {
    size_t struct_size;
    gpuhal_norm_desc norm;
    gpuhal_view gate;
} gpuhal_gated_norm_desc;

#endif
