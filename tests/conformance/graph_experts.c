/* A mixture of experts as plain ops, as ggml builds it. Fused, it must give what it gives unfused.
 */
#include "conformance/graph_fixture.h"
#include "conformance/op_matrix.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 64, EXPERTS = 12, SLOTS = 3 };
typedef enum routing { AS_THEY_ARE, OVER_THEIR_SUM, LOW_FLOOR, HIGH_FLOOR, SOFTMAX_LAST } routing;

typedef struct layer {
    routing routing;
    uint64_t tokens;
    const tensor *logits, *input, *biases;
    matrix experts;
} layer;

static gpuhal_view as_column(gpuhal_view rows) {
    return gpuhal_view_3d(rows.buffer, rows.offset, rows.type, 1, rows.shape[0], rows.shape[1]);
}

/* Returns the weights. */
static gpuhal_view route(gpuhal_graph *graph, const layer *l, gpuhal_view ids) {
    const gpuhal_type type = GPUHAL_TYPE_F32;
    gpuhal_view scores = l->logits->view;
    if (l->routing != SOFTMAX_LAST) {
        scores = graph_temporary(graph, type, SHAPE(EXPERTS, l->tokens));
        GRAPH_OP(graph, softmax, .input = l->logits->view, .output = scores);
    }
    const gpuhal_view weights = graph_temporary(graph, type, SHAPE(SLOTS, l->tokens));
    const gpuhal_view sum = graph_temporary(graph, type, SHAPE(1, l->tokens));
    GRAPH_OP(graph, top_k, scores, ids);
    GRAPH_OP(graph, gather, 0, as_column(scores), ids, as_column(weights));
    if (l->routing == SOFTMAX_LAST)
        GRAPH_OP(graph, softmax, .input = weights, .output = weights);
    if (l->routing == SOFTMAX_LAST || l->routing == AS_THEY_ARE)
        return weights;
    GRAPH_OP(graph, reduce, .input = weights, .output = sum);
    if (l->routing != OVER_THEIR_SUM)
        GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_CLAMP, .a = sum, .output = sum,
                 .parameters = {l->routing == LOW_FLOOR ? 6e-5f : 0.9f, INFINITY});
    GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_DIVIDE, .a = weights, .b = sum,
             .output = weights);
    return weights;
}

/* Returns the explanation. */
static const char *run_layer(fixture *f, const layer *l, uint32_t flags, const tensor *output) {
    gpuhal_graph *graph = fixture_graph(f, flags);
    const gpuhal_view ids = graph_temporary(graph, GPUHAL_TYPE_I32, SHAPE(SLOTS, l->tokens));
    const gpuhal_view weights = route(graph, l, ids);
    const gpuhal_view products =
        graph_temporary(graph, GPUHAL_TYPE_F32, SHAPE(WIDTH, SLOTS, l->tokens));
    const gpuhal_view biases =
        graph_temporary(graph, GPUHAL_TYPE_F32, SHAPE(WIDTH, SLOTS, l->tokens));
    GRAPH_OP(graph, matmul, GPUHAL_MATMUL_PRECISE, l->experts.weight, l->input->view, products,
             .expert_ids = ids);
    GRAPH_OP(graph, gather, 0, l->biases->view, ids, biases);
    GRAPH_OP(graph, elementwise, .a = products, .b = biases, .output = products);
    GRAPH_OP(graph, elementwise, GPUHAL_ELEMENTWISE_MULTIPLY, .a = products,
             .b = as_column(weights), .output = products);
    GRAPH_OP(graph, weighted_sum, products, .output = output->view);
    assert_ok(gpuhal_queue_submit(f->queue, fixture_compile(f, graph, NULL)));
    return gpuhal_graph_explain(graph);
}

static void routing_and_biases_fuse_without_changing_the_result(fixture *f) {
    static const char *const fused[] = {"[route]", "[route, route sum]", "[route, route sum]",
                                        "[route]", "[route softmax]"};
    layer l = {.experts =
                   matrix_random(f, GPUHAL_TYPE_Q8_0, SHAPE(WIDTH, WIDTH, EXPERTS), OWN_BUFFER),
               .biases = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(WIDTH, EXPERTS), PACKED, 1)};
    for (l.routing = AS_THEY_ARE; l.routing <= SOFTMAX_LAST; l.routing++)
        for (l.tokens = 1; l.tokens < 6; l.tokens += 4) {
            begin_case("routing %d, %d tokens", l.routing, (int)l.tokens);
            l.logits = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(EXPERTS, l.tokens), PACKED, 0.5f);
            l.input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(WIDTH, 1, l.tokens), PACKED, 1);
            tensor *plain = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(WIDTH, l.tokens), PACKED);
            tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(WIDTH, l.tokens), PACKED);
            run_layer(f, &l, GPUHAL_GRAPH_NO_FUSION, plain);
            const char *steps = run_layer(f, &l, 0, output);
            if (!strstr(steps, fused[l.routing]) || !strstr(steps, "[expert bias]") ||
                !strstr(steps, "[slot weights]"))
                fail_case("it compiled to\n%s", steps);
            check_alike(output, plain, PRECISE_BOUND);
        }
}

SWEEP(graph_experts, TEST(routing_and_biases_fuse_without_changing_the_result))
