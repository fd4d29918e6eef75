#include "config.h"

#include "text/span.h"
#include "variants.h"

#include <inttypes.h>
#include <math.h>

#define WINDOW_KEY "attention.sliding_window"

static const config architectures[] = {
    {"llama", .rotation = {.style = GPUHAL_ROPE_INTERLEAVED}},
    {"qwen2", .rotation = {.style = GPUHAL_ROPE_NEOX}},
    {"qwen3", .rotation = {.style = GPUHAL_ROPE_NEOX}, .head_norms = true},
};

static gpuhal_status read_size(const gpuhal_gguf *file, model_key name, uint32_t *size) {
    CLI_TRY(gpuhal_gguf_get_u32(file, name.text, size));
    if (*size == 0 || *size > INT32_MAX)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s cannot be %u", name.text, *size);
    return GPUHAL_OK;
}

/* A size that may also be given layer by layer. */
static gpuhal_status read_layer_size(const gpuhal_gguf *file, const config *c, const char *suffix,
                                     uint32_t *size) {
    model_key name = key_of(c, suffix);
    const gpuhal_gguf_value *value = gpuhal_gguf_find(file, name.text);
    if (!value || value->type != GPUHAL_GGUF_ARRAY)
        return read_size(file, name, size);
    for (uint32_t i = 0; i < c->layers; i++) {
        int64_t item = 0;
        if (gpuhal_gguf_array_i64(&value->as.array, i, &item) != GPUHAL_OK || item <= 0 ||
            item > INT32_MAX)
            return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s lacks a size for layer %u", name.text, i);
        if (i > 0 && item != *size)
            return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                               "%s differs between layers, which this engine does not support",
                               name.text);
        *size = (uint32_t)item;
    }
    return GPUHAL_OK;
}

static gpuhal_status read_real(const gpuhal_gguf *file, model_key name, float *value) {
    CLI_TRY(gpuhal_gguf_get_f32(file, name.text, value));
    if (!isfinite(*value) || *value < 0)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s cannot be %g", name.text, *value);
    return GPUHAL_OK;
}

static gpuhal_status read_positive(const gpuhal_gguf *file, model_key name, float *value) {
    CLI_TRY(read_real(file, name, value));
    return *value > 0 ? GPUHAL_OK : gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s cannot be 0", name.text);
}

static gpuhal_status read_architecture(const gpuhal_gguf *file, config *c) {
    span name;
    CLI_TRY(gpuhal_gguf_get_string(file, "general.architecture", &name));
    for (size_t i = 0; i < CLI_COUNT(architectures); i++) {
        *c = architectures[i];
        if (span_is(name, c->architecture))
            return GPUHAL_OK;
    }
    return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                       "unknown architecture " NAME_FORMAT " (known: llama, qwen2, qwen3)",
                       NAME_ARGUMENTS(name));
}

static gpuhal_status read_heads(const gpuhal_gguf *file, config *c) {
    CLI_TRY(read_layer_size(file, c, "attention.head_count", &c->heads));
    c->kv_heads = c->heads;
    c->head_size = c->width / c->heads;
    CLI_TRY(optional(read_layer_size(file, c, "attention.head_count_kv", &c->kv_heads)));
    CLI_TRY(optional(read_size(file, key_of(c, "attention.key_length"), &c->head_size)));
    if (c->heads % c->kv_heads != 0)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%u heads cannot share %u kv heads", c->heads,
                           c->kv_heads);
    if (c->head_size == 0 || c->head_size % 2 != 0 || c->head_size > GPUHAL_MAX_HEAD_SIZE)
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "the head size is %u; it must be even, from 2 to %d", c->head_size,
                           GPUHAL_MAX_HEAD_SIZE);
    c->query_width = (uint64_t)c->heads * c->head_size;
    c->kv_width = (uint64_t)c->kv_heads * c->head_size;
    return GPUHAL_OK;
}

static gpuhal_status read_rotation(const gpuhal_gguf *file, config *c) {
    gpuhal_rotation *rotation = &c->rotation;
    rotation->dimensions = c->head_size;
    model_key dimensions_key = key_of(c, "rope.dimension_count");
    CLI_TRY(optional(read_size(file, dimensions_key, &rotation->dimensions)));
    if (rotation->dimensions % 2 != 0 || rotation->dimensions > c->head_size)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s cannot be %u in a head of %u",
                           dimensions_key.text, rotation->dimensions, c->head_size);
    CLI_TRY(optional(read_positive(file, key_of(c, "rope.freq_base"), &rotation->base)));

    span scaling = span_of("linear");
    float factor = 0;
    model_key scaling_key = key_of(c, "rope.scaling.type");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, scaling_key.text, &scaling)));
    CLI_TRY(optional(read_real(file, key_of(c, "rope.scale_linear"), &factor))); /* an older name */
    CLI_TRY(optional(read_real(file, key_of(c, "rope.scaling.factor"), &factor)));
    if (span_is(scaling, "none") || factor == 0 || factor == 1)
        return GPUHAL_OK;
    if (!span_is(scaling, "linear"))
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "unknown rope scaling " NAME_FORMAT " in %s (known: none, linear)",
                           NAME_ARGUMENTS(scaling), scaling_key.text);
    rotation->position_scale = 1 / factor;
    return GPUHAL_OK;
}

/* RoPE's factor multiplies the turned part of queries and keys. If that is all of them, it
 * multiplies each score by its square. */
static gpuhal_status read_attention_scale(const gpuhal_gguf *file, config *c) {
    model_key name = key_of(c, "rope.scaling.attn_factor");
    float factor = 1;
    CLI_TRY(optional(read_positive(file, name, &factor)));
    if (factor == 1)
        return GPUHAL_OK;
    if (c->rotation.dimensions != c->head_size)
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "this engine supports %s only where RoPE turns whole heads", name.text);
    c->attention_scale = factor * factor / sqrtf((float)c->head_size);
    return GPUHAL_OK;
}

static gpuhal_status read_vocabulary_size(const gpuhal_gguf *file, config *c) {
    const gpuhal_gguf_tensor *table = gpuhal_gguf_find_tensor(file, "token_embd.weight");
    if (!table || table->shape[1] == 0 || table->shape[1] > INT32_MAX)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "the file has no usable token_embd.weight");
    c->vocabulary = (uint32_t)table->shape[1];
    return GPUHAL_OK;
}

gpuhal_status config_read(const gpuhal_gguf *file, config *c) {
    CLI_TRY(read_architecture(file, c));
    CLI_TRY(read_size(file, key_of(c, "block_count"), &c->layers));
    CLI_TRY(read_size(file, key_of(c, "embedding_length"), &c->width));
    CLI_TRY(read_layer_size(file, c, "feed_forward_length", &c->ffn_width));
    CLI_TRY(read_size(file, key_of(c, "context_length"), &c->context));
    CLI_TRY(read_real(file, key_of(c, "attention.layer_norm_rms_epsilon"), &c->norm_epsilon));
    CLI_TRY(read_heads(file, c));
    CLI_TRY(variants_check(file, c));
    CLI_TRY(read_rotation(file, c));
    CLI_TRY(read_attention_scale(file, c));
    CLI_TRY(optional(gpuhal_gguf_get_u32(file, key_of(c, WINDOW_KEY).text, &c->window)));
    return read_vocabulary_size(file, c);
}

/* Files of these architectures do not say which layers use the window, if any do. Within it, that
 * makes no difference. */
gpuhal_status config_check_length(const config *c, uint64_t positions) {
    if (c->window == 0 || positions <= c->window)
        return GPUHAL_OK;
    return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                       "%s is %u, and this engine cannot go past it: the run may need %" PRIu64
                       " positions (see -n)",
                       key_of(c, WINDOW_KEY).text, c->window, positions);
}
