/* Recording on a graph, and a llama layer as plain ops. */
#ifndef TEST_GRAPH_LAYER_H
#define TEST_GRAPH_LAYER_H

#include "support/check.h"

#define TRY_GRAPH_OP(graph, name, ...) \
    gpuhal_op_##name(gpuhal_graph_recorder(graph), GPUHAL_DESC(gpuhal_##name##_desc, __VA_ARGS__))
#define GRAPH_OP(graph, name, ...) assert_ok(TRY_GRAPH_OP(graph, name, __VA_ARGS__))

/* An F32 temporary. */
gpuhal_view temporary_rows(gpuhal_graph *graph, uint64_t width, uint64_t rows);

typedef struct llama_layer {
    const gpuhal_weight *q, *k, *v, *o, *gate, *up, *down;
    gpuhal_view norm;
    gpuhal_view q_bias, k_bias, v_bias; /* optional */
    gpuhal_kv_cache cache;
} llama_layer;

#define LAYER_EPSILON 1e-5f

/* Packed rows as [head size, heads, tokens]. */
gpuhal_view layer_heads(const llama_layer *l, gpuhal_view rows);

/* Records it as ggml would, with a temporary for each op's result but the last. */
void record_plain_layer(gpuhal_graph *graph, const llama_layer *l, gpuhal_view input,
                        gpuhal_view output);

#endif
