/* The llama, qwen2 and qwen3 models, in six ops a layer. The same code runs a prompt on a queue
 * and records the command list that decodes, since a recorder is a queue too. */
#include "transformer.h"

typedef struct pass {
    const transformer *t;
    const config *c;
    gpuhal_queue *queue;
    gpuhal_view positions;
    uint64_t first, tokens; /* the rows of the activations in use */
} pass;

/* An activation as [width, tokens]. */
static gpuhal_view rows(const pass *p, activation which) {
    uint64_t width = p->t->activations[which].width;
    return gpuhal_view_2d(p->t->activations[which].buffer, p->first * width * sizeof(float),
                          GPUHAL_TYPE_F32, width, p->tokens);
}

/* The same memory as [head size, heads, tokens]. */
static gpuhal_view heads(const pass *p, activation which) {
    gpuhal_view flat = rows(p, which);
    return gpuhal_view_3d(flat.buffer, flat.offset, flat.type, p->c->head_size,
                          flat.shape[0] / p->c->head_size, p->tokens);
}

/* The strides put each head's positions side by side, the order in which attention reads them. */
static gpuhal_view cached(const pass *p, gpuhal_buffer *buffer) {
    gpuhal_view view =
        gpuhal_view_3d(buffer, 0, GPUHAL_TYPE_F16, p->c->head_size, p->c->kv_heads, p->t->capacity);
    view.strides[2] = p->c->head_size * sizeof(uint16_t);
    view.strides[1] = view.strides[2] * p->t->capacity;
    return view;
}

static gpuhal_kv_cache kv_cache(const pass *p, const layer_cache *cache) {
    return (gpuhal_kv_cache){.keys = cached(p, cache->keys),
                             .values = cached(p, cache->values),
                             .positions = p->positions};
}

/* output = map(input). Callers add the fusions that they want. */
static gpuhal_matmul_desc matmul(const pass *p, linear map, activation input, gpuhal_view output) {
    return *GPUHAL_DESC(gpuhal_matmul_desc, .flags = p->t->matmul_flags, .weight = map.weight,
                        .bias = map.bias, .input = rows(p, input), .output = output,
                        .norm_epsilon = p->c->norm_epsilon);
}

/* hidden += map(input) */
static gpuhal_status add_to_hidden(const pass *p, linear map, activation input) {
    gpuhal_matmul_desc sum = matmul(p, map, input, rows(p, HIDDEN));
    sum.residual = sum.output;
    return gpuhal_op_matmul(p->queue, &sum);
}

static gpuhal_status norm_heads(const pass *p, activation which, gpuhal_view weight) {
    return gpuhal_op_norm(p->queue, GPUHAL_DESC(gpuhal_norm_desc, .input = heads(p, which),
                                                .output = heads(p, which), .weight = weight,
                                                .epsilon = p->c->norm_epsilon));
}

/* Makes the queries, keys and values; turns the first two by position; caches the last two. */
static gpuhal_status remember(const pass *p, const layer *l, const layer_cache *cache) {
    gpuhal_matmul_desc qkv = matmul(p, l->query, HIDDEN, rows(p, QUERIES));
    qkv.norm_weight = l->attention_norm;
    qkv.also[0] = (gpuhal_projection){l->key.weight, rows(p, KEYS), l->key.bias};
    qkv.also[1] = (gpuhal_projection){l->value.weight, rows(p, VALUES), l->value.bias};
    CLI_TRY(gpuhal_op_matmul(p->queue, &qkv));

    if (p->c->head_norms) {
        CLI_TRY(norm_heads(p, QUERIES, l->query_norm));
        CLI_TRY(norm_heads(p, KEYS, l->key_norm));
    }

    gpuhal_rotation rotation = p->c->rotation;
    rotation.factors = p->t->weights->rope_factors;
    return gpuhal_op_kv_store(p->queue,
                              GPUHAL_DESC(gpuhal_kv_store_desc, .flags = GPUHAL_KV_STORE_ROTATE,
                                          .rotation = rotation, .cache = kv_cache(p, cache),
                                          .queries = heads(p, QUERIES), .keys = heads(p, KEYS),
                                          .values = heads(p, VALUES)));
}

static gpuhal_status attend(const pass *p, const layer *l, const layer_cache *cache) {
    CLI_TRY(gpuhal_op_attention(
        p->queue, GPUHAL_DESC(gpuhal_attention_desc, .scale = p->c->attention_scale,
                              .cache = kv_cache(p, cache), .queries = heads(p, QUERIES),
                              .output = heads(p, ATTENDED))));
    return add_to_hidden(p, l->attention_output, ATTENDED);
}

/* hidden += down(silu(gate(x)) * up(x)), where x = norm(hidden) */
static gpuhal_status feed_forward(const pass *p, const layer *l) {
    gpuhal_matmul_desc gated = matmul(p, l->up, HIDDEN, rows(p, GATED));
    gated.norm_weight = l->ffn_norm;
    gated.gate = l->gate;
    CLI_TRY(gpuhal_op_matmul(p->queue, &gated));
    return add_to_hidden(p, l->down, GATED);
}

static void keep_last_token(pass *p) {
    p->first = p->tokens - 1;
    p->positions.offset += p->first * sizeof(int32_t);
    p->positions.shape[0] = p->tokens = 1;
}

gpuhal_status transformer_forward(const transformer *t, gpuhal_queue *queue, gpuhal_view ids,
                                  gpuhal_view positions) {
    const config *c = t->config;
    const weights *w = t->weights;
    pass p = {.t = t, .c = c, .queue = queue, .positions = positions, .tokens = ids.shape[0]};

    if (w->extent.has_input)
        CLI_TRY(gpuhal_op_embed(queue, GPUHAL_DESC(gpuhal_embed_desc, .table = w->embedding,
                                                   .ids = ids, .output = rows(&p, HIDDEN))));
    for (uint32_t i = w->extent.first_layer; i < w->extent.end_layer; i++) {
        CLI_TRY(remember(&p, &w->layers[i], &t->caches[i]));
        if (i == c->layers - 1) /* the cache is complete, and only one token needs logits */
            keep_last_token(&p);
        CLI_TRY(attend(&p, &w->layers[i], &t->caches[i]));
        CLI_TRY(feed_forward(&p, &w->layers[i]));
    }
    if (!w->extent.has_output)
        return GPUHAL_OK;
    gpuhal_view logits = gpuhal_view_1d(t->logits, 0, GPUHAL_TYPE_F32, c->vocabulary);
    gpuhal_matmul_desc output = matmul(&p, w->output, HIDDEN, logits);
    output.norm_weight = w->output_norm;
    return gpuhal_op_matmul(queue, &output);
}
