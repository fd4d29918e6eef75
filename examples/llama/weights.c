#include "weights.h"

#include <inttypes.h>

typedef struct binder {
    const config *config;
    const gpuhal_gguf *file;
    gpuhal_model *model; /* NULL to check the header alone */
    bool *used;          /* by tensor index, for that check */
    char prefix[24], name[64];
} binder;

static const gpuhal_gguf_tensor *find(binder *b, const char *name, const char *suffix) {
    snprintf(b->name, sizeof b->name, "%s%s.%s", b->prefix, name, suffix);
    return gpuhal_gguf_find_tensor(b->file, b->name);
}

/* The loader applies a NAME.scale of one value. NAME.input_scale is for engines that round their
 * activations to 4 bits. */
static void accept_scales(binder *b) {
    static const char *const endings[] = {"scale", "input_scale"};
    const char *ending = strrchr(b->name, '.');
    for (size_t i = 0; strcmp(ending, ".weight") == 0 && i < CLI_COUNT(endings); i++) {
        char name[sizeof b->name + 8];
        snprintf(name, sizeof name, "%.*s.%s", (int)(ending - b->name), b->name, endings[i]);
        const gpuhal_gguf_tensor *scale = gpuhal_gguf_find_tensor(b->file, name);
        if (scale && scale->shape[0] * scale->shape[1] * scale->shape[2] * scale->shape[3] == 1)
            b->used[scale->index] = true;
    }
}

/* `tensor` is what find() last gave. */
static gpuhal_status take(binder *b, const gpuhal_gguf_tensor *tensor, uint64_t columns,
                          uint64_t rows, gpuhal_weight **weight) {
    if (!tensor)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "the file lacks tensor %s", b->name);
    const uint64_t *shape = tensor->shape, expected[GPUHAL_MAX_RANK] = {columns, rows, 1, 1};
    if (memcmp(shape, expected, sizeof expected) != 0)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE,
                           "tensor %s is %" PRIu64 " x %" PRIu64 " x %" PRIu64
                           ", but the metadata calls for %" PRIu64 " x %" PRIu64,
                           b->name, shape[0], shape[1], shape[2] * shape[3], columns, rows);
    if (b->used) {
        b->used[tensor->index] = true;
        accept_scales(b);
    }
    return b->model ? gpuhal_model_weight_at(b->model, tensor->index, weight) : GPUHAL_OK;
}

static gpuhal_status take_vector(binder *b, const gpuhal_gguf_tensor *tensor, uint64_t size,
                                 gpuhal_view *view) {
    gpuhal_weight *weight = NULL;
    CLI_TRY(take(b, tensor, size, 1, &weight));
    return weight ? gpuhal_weight_view(weight, view) : GPUHAL_OK;
}

static gpuhal_status take_bias(binder *b, const char *name, uint64_t size, gpuhal_view *view) {
    const gpuhal_gguf_tensor *bias = find(b, name, "bias");
    return bias ? take_vector(b, bias, size, view) : GPUHAL_OK;
}

static gpuhal_status take_linear(binder *b, const char *name, uint64_t inputs, uint64_t outputs,
                                 linear *taken) {
    CLI_TRY(take(b, find(b, name, "weight"), inputs, outputs, &taken->weight));
    return take_bias(b, name, outputs, &taken->bias);
}

static gpuhal_status refuse(const binder *b, const gpuhal_gguf_tensor *tensor) {
    return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                       "tensor " NAME_FORMAT " has no place in this engine's %s model",
                       NAME_ARGUMENTS(tensor->name), b->config->architecture);
}

static gpuhal_status bind_layer(binder *b, layer *l) {
    const config *c = b->config;
    const gpuhal_gguf_tensor *fused = find(b, "attn_qkv", "weight");
    if (fused) /* the cause of the three that would be missed below */
        return refuse(b, fused);
    CLI_TRY(take_vector(b, find(b, "attn_norm", "weight"), c->width, &l->attention_norm));
    CLI_TRY(take_linear(b, "attn_q", c->width, c->query_width, &l->query));
    CLI_TRY(take_linear(b, "attn_k", c->width, c->kv_width, &l->key));
    CLI_TRY(take_linear(b, "attn_v", c->width, c->kv_width, &l->value));
    if (c->head_norms) {
        CLI_TRY(take_vector(b, find(b, "attn_q_norm", "weight"), c->head_size, &l->query_norm));
        CLI_TRY(take_vector(b, find(b, "attn_k_norm", "weight"), c->head_size, &l->key_norm));
    }
    CLI_TRY(take_linear(b, "attn_output", c->query_width, c->width, &l->attention_output));
    CLI_TRY(take_vector(b, find(b, "ffn_norm", "weight"), c->width, &l->ffn_norm));
    CLI_TRY(take(b, find(b, "ffn_gate", "weight"), c->width, c->ffn_width, &l->gate));
    CLI_TRY(take_linear(b, "ffn_up", c->width, c->ffn_width, &l->up));
    return take_linear(b, "ffn_down", c->ffn_width, c->width, &l->down);
}

static gpuhal_status bind_all(binder *b, weights *w) {
    const config *c = b->config;
    w->layers = calloc(c->layers, sizeof *w->layers);
    if (!w->layers)
        return cli_out_of_memory();
    for (uint32_t i = w->extent.first_layer; i < w->extent.end_layer; i++) {
        snprintf(b->prefix, sizeof b->prefix, "blk.%u.", i);
        CLI_TRY(bind_layer(b, &w->layers[i]));
    }
    b->prefix[0] = '\0';
    const gpuhal_gguf_tensor *factors = find(b, "rope_freqs", "weight");
    if (factors && w->extent.first_layer < w->extent.end_layer)
        CLI_TRY(take_vector(b, factors, c->rotation.dimensions / 2, &w->rope_factors));
    if (w->extent.has_input)
        CLI_TRY(take(b, find(b, "token_embd", "weight"), c->width, c->vocabulary, &w->embedding));
    if (!w->extent.has_output)
        return GPUHAL_OK;
    CLI_TRY(take_vector(b, find(b, "output_norm", "weight"), c->width, &w->output_norm));
    const char *output = find(b, "output", "weight") ? "output" : "token_embd"; /* tied */
    CLI_TRY(take(b, find(b, output, "weight"), c->width, c->vocabulary, &w->output.weight));
    return take_bias(b, "output", c->vocabulary, &w->output.bias);
}

/* Running without a tensor that the model was trained with would give wrong text, silently. */
static gpuhal_status check_all_used(const binder *b) {
    const gpuhal_gguf_tensor *tensor;
    for (size_t i = 0; (tensor = gpuhal_gguf_tensor_at(b->file, i)); i++)
        if (!b->used[i])
            return refuse(b, tensor);
    return GPUHAL_OK;
}

/* Ops read norm weights, biases and rope factors through plain F32 views. */
static gpuhal_status keep_vectors_plain(void *user, const gpuhal_gguf_tensor *tensor,
                                        gpuhal_tensor_request *request) {
    (void)user;
    if (tensor->shape[1] == 1) {
        request->layout = GPUHAL_LAYOUT_FILE;
        request->expansion = GPUHAL_EXPAND_F32;
    }
    return GPUHAL_OK;
}

gpuhal_status weights_check(const config *c, const gpuhal_gguf *file) {
    size_t tensor_count = gpuhal_gguf_get_info(file)->tensor_count;
    if (c->layers > tensor_count)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "the file has %zu tensors, too few for %u layers",
                           tensor_count, c->layers);
    binder b = {.config = c, .file = file, .used = calloc(tensor_count, sizeof(bool))};
    weights whole = {.extent = {0, c->layers, true, true}};
    gpuhal_status status = b.used ? bind_all(&b, &whole) : cli_out_of_memory();
    if (status == GPUHAL_OK)
        status = check_all_used(&b);
    weights_release(&whole);
    free(b.used);
    return status;
}

gpuhal_load_desc weights_load_desc(gpuhal_gguf *file) {
    return *GPUHAL_DESC(gpuhal_load_desc, .file = file, .layout = GPUHAL_LAYOUT_OPTIMAL,
                        .filter = keep_vectors_plain);
}

gpuhal_status weights_bind(weights *w, const config *c) {
    return bind_all(&(binder){.config = c, .file = gpuhal_model_file(w->model), .model = w->model},
                    w);
}

void weights_release(weights *w) {
    gpuhal_model_release(w->model);
    free(w->layers);
}
