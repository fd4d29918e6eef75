#include "support/graph_layer.h"

gpuhal_view temporary_rows(gpuhal_graph *graph, uint64_t width, uint64_t rows) {
    gpuhal_view view;
    assert_ok(gpuhal_graph_temporary(graph, GPUHAL_TYPE_F32, 2, (uint64_t[]){width, rows}, &view));
    return view;
}

gpuhal_view layer_heads(const llama_layer *l, gpuhal_view rows) {
    const uint64_t size = l->cache.keys.shape[0];
    return gpuhal_view_3d(rows.buffer, rows.offset, rows.type, size, rows.shape[0] / size,
                          rows.shape[1]);
}

static gpuhal_view like(gpuhal_graph *graph, gpuhal_view model) {
    return temporary_rows(graph, model.shape[0], model.shape[1]);
}

static gpuhal_view combine(gpuhal_graph *graph, gpuhal_elementwise_kind kind, gpuhal_view a,
                           gpuhal_view b) {
    const gpuhal_view output = like(graph, a);
    GRAPH_OP(graph, elementwise, .kind = kind, .a = a, .b = b, .output = output);
    return output;
}

static gpuhal_view normalise(gpuhal_graph *graph, const llama_layer *l, gpuhal_view input) {
    const gpuhal_view output = like(graph, input);
    GRAPH_OP(graph, norm, .epsilon = LAYER_EPSILON, .input = input, .output = output);
    return combine(graph, GPUHAL_ELEMENTWISE_MULTIPLY, output, l->norm);
}

static gpuhal_view project(gpuhal_graph *graph, const gpuhal_weight *weight, gpuhal_view bias,
                           gpuhal_view input) {
    const gpuhal_view output =
        temporary_rows(graph, gpuhal_weight_get_info(weight)->shape[1], input.shape[1]);
    GRAPH_OP(graph, matmul, .weight = weight, .input = input, .output = output);
    return bias.buffer ? combine(graph, GPUHAL_ELEMENTWISE_ADD, output, bias) : output;
}

static gpuhal_view rotate(gpuhal_graph *graph, const llama_layer *l, gpuhal_view input) {
    const gpuhal_view output = layer_heads(l, like(graph, input));
    GRAPH_OP(graph, rope, .input = layer_heads(l, input), .output = output,
             .positions = l->cache.positions);
    return output;
}

void record_plain_layer(gpuhal_graph *graph, const llama_layer *l, gpuhal_view input,
                        gpuhal_view output) {
    const gpuhal_view none = {0};
    gpuhal_view x = normalise(graph, l, input);
    const gpuhal_view queries = rotate(graph, l, project(graph, l->q, l->q_bias, x));
    const gpuhal_view keys = rotate(graph, l, project(graph, l->k, l->k_bias, x));
    const gpuhal_view values = layer_heads(l, project(graph, l->v, l->v_bias, x));
    GRAPH_OP(graph, kv_store, .cache = l->cache, .keys = keys, .values = values);
    x = like(graph, input);
    GRAPH_OP(graph, attention, .cache = l->cache, .queries = queries, .output = layer_heads(l, x));
    const gpuhal_view sum =
        combine(graph, GPUHAL_ELEMENTWISE_ADD, project(graph, l->o, none, x), input);

    x = normalise(graph, l, sum);
    const gpuhal_view gate = project(graph, l->gate, none, x);
    x = combine(graph, GPUHAL_ELEMENTWISE_SILU, gate, project(graph, l->up, none, x));
    x = project(graph, l->down, none, x);
    GRAPH_OP(graph, elementwise, .kind = GPUHAL_ELEMENTWISE_ADD, .a = x, .b = sum,
             .output = output);
}
