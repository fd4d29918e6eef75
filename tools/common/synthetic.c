#include "common/synthetic.h"

#include "common/args.h"
#include "common/failure.h"
#include "common/gguf_output.h"

#include <string.h>

typedef struct dimensions {
    const char *name;
    uint32_t width;
    uint32_t hidden;
    uint32_t layers;
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t vocabulary;
} dimensions;

static const dimensions sizes[] = {
    [CLI_SYNTHETIC_TINY] = {"random-tiny", 256, 768, 4, 4, 2, 1000},
    [CLI_SYNTHETIC_1B] = {"random-1b", 2048, 8192, 16, 32, 8, 128256},
    [CLI_SYNTHETIC_8B] = {"random-8b", 4096, 14336, 32, 32, 8, 128256},
};

typedef struct tensor {
    const char *role;
    gpuhal_type type;
    uint32_t columns;
    uint32_t rows;
    char name[64];
} tensor;

enum { TENSORS_A_LAYER = 9, OTHER_TENSORS = 3 };

/* Q4_K_M spends its extra bits on the outer eighths of the layers, and every third between. */
static gpuhal_type sensitive_type(uint32_t layer, uint32_t layers) {
    uint32_t eighth = layers / 8;
    bool inner = layer >= eighth && layer < layers - eighth;
    return inner && (layer - eighth) % 3 != 2 ? GPUHAL_TYPE_Q4_K : GPUHAL_TYPE_Q6_K;
}

static tensor layer_tensor(const dimensions *model, uint32_t layer, uint32_t index) {
    uint32_t kv_width = model->width / model->heads * model->kv_heads;
    gpuhal_type sensitive = sensitive_type(layer, model->layers);
    const tensor tensors[TENSORS_A_LAYER] = {
        {"attn_norm", GPUHAL_TYPE_F32, model->width, 1},
        {"attn_q", GPUHAL_TYPE_Q4_K, model->width, model->width},
        {"attn_k", GPUHAL_TYPE_Q4_K, model->width, kv_width},
        {"attn_v", sensitive, model->width, kv_width},
        {"attn_output", GPUHAL_TYPE_Q4_K, model->width, model->width},
        {"ffn_norm", GPUHAL_TYPE_F32, model->width, 1},
        {"ffn_gate", GPUHAL_TYPE_Q4_K, model->width, model->hidden},
        {"ffn_up", GPUHAL_TYPE_Q4_K, model->width, model->hidden},
        {"ffn_down", sensitive, model->hidden, model->width},
    };
    tensor found = tensors[index];
    snprintf(found.name, sizeof found.name, "blk.%u.%s.weight", layer, found.role);
    return found;
}

static tensor tensor_at(const dimensions *model, uint32_t index) {
    uint32_t in_layers = model->layers * TENSORS_A_LAYER;
    if (index > 0 && index <= in_layers)
        return layer_tensor(model, (index - 1) / TENSORS_A_LAYER, (index - 1) % TENSORS_A_LAYER);
    const tensor others[OTHER_TENSORS] = {
        {"token_embd", GPUHAL_TYPE_Q4_K, model->width, model->vocabulary},
        {"output_norm", GPUHAL_TYPE_F32, model->width, 1},
        {"output", GPUHAL_TYPE_Q6_K, model->width, model->vocabulary},
    };
    tensor found = others[index ? index - in_layers : 0];
    snprintf(found.name, sizeof found.name, "%s.weight", found.role);
    return found;
}

/* Xorshift64*; the state is never zero. */
static uint64_t next_random(uint64_t *state) {
    *state ^= *state >> 12;
    *state ^= *state << 25;
    *state ^= *state >> 27;
    return *state * UINT64_C(0x2545f4914f6cdd1d);
}

/* Random codes under fixed halves give values of mean near 0 and deviation near 0.02, as trained
 * weights have. */
static void tame_q4_k(uint8_t *block) {
    /* A value is d * scale * code - dmin * min. With min = scale, dmin = 7.5 d centres it. */
    const uint16_t d_and_dmin[] = {0x0800 /* 2^-13 */, 0x1380};
    memcpy(block, d_and_dmin, sizeof d_and_dmin);
    uint8_t *scales = block + 4;
    for (int i = 0; i < 4; i++) {
        scales[4 + i] = scales[i];
        scales[8 + i] = (uint8_t)(scales[8 + i] << 4 | (scales[8 + i] & 0xf));
    }
}

static void tame_block(gpuhal_type type, uint8_t *block) {
    if (type == GPUHAL_TYPE_Q4_K) {
        tame_q4_k(block);
    } else if (type == GPUHAL_TYPE_Q6_K) {
        const uint16_t d = 0x0100; /* 2^-16 */
        memcpy(block + 208, &d, sizeof d);
    } else {
        float norm_weight = 1 + ((float)block[0] - 127.5F) / 1500;
        memcpy(block, &norm_weight, sizeof norm_weight);
    }
}

static void write_data(cli_gguf *file, const tensor *item, uint64_t *random) {
    const gpuhal_type_info *type = gpuhal_type_get_info(item->type);
    uint64_t words[1 << 13];
    uint64_t left = (uint64_t)item->columns / type->block_weights * item->rows;
    cli_gguf_align(file);
    while (left > 0 && !file->output.error) {
        size_t blocks = sizeof words / type->block_bytes;
        blocks = blocks < left ? blocks : left;
        for (size_t i = 0; i < CLI_COUNT(words); i++)
            words[i] = next_random(random);
        for (size_t i = 0; i < blocks; i++)
            tame_block(item->type, (uint8_t *)words + i * type->block_bytes);
        cli_output_write(&file->output, words, blocks * type->block_bytes);
        left -= blocks;
    }
}

static gpuhal_status begin_file(const char *path, const dimensions *model, uint32_t tensor_count,
                                cli_gguf *file) {
    enum { FILE_TYPE_Q4_K_M = 15, OTHER_KEYS = 5 };
    const struct {
        const char *key;
        uint32_t value;
    } integers[] = {
        {"general.file_type", FILE_TYPE_Q4_K_M},
        {"llama.block_count", model->layers},
        {"llama.context_length", 32768},
        {"llama.embedding_length", model->width},
        {"llama.feed_forward_length", model->hidden},
        {"llama.attention.head_count", model->heads},
        {"llama.attention.head_count_kv", model->kv_heads},
        {"llama.rope.dimension_count", model->width / model->heads},
        {"llama.vocab_size", model->vocabulary},
    };
    CLI_TRY(cli_gguf_create(path, CLI_COUNT(integers) + OTHER_KEYS, tensor_count, file));
    cli_gguf_key_string(file, "general.architecture", "llama");
    cli_gguf_key_string(file, "general.name", model->name);
    for (size_t i = 0; i < CLI_COUNT(integers); i++)
        cli_gguf_key_u32(file, integers[i].key, integers[i].value);
    cli_gguf_key_f32(file, "llama.rope.freq_base", 500000);
    cli_gguf_key_f32(file, "llama.attention.layer_norm_rms_epsilon", 1e-5F);
    cli_gguf_key_string(file, "tokenizer.ggml.model", "none");
    return GPUHAL_OK;
}

gpuhal_status cli_write_synthetic(const char *path, cli_synthetic_size size, uint64_t seed,
                                  uint64_t *file_size) {
    const dimensions *model = &sizes[size];
    uint32_t count = model->layers * TENSORS_A_LAYER + OTHER_TENSORS;
    cli_gguf file;
    CLI_TRY(begin_file(path, model, count, &file));
    for (uint32_t i = 0; i < count; i++) {
        tensor item = tensor_at(model, i);
        cli_gguf_record(&file, item.name, item.type, item.columns, item.rows);
    }
    uint64_t random = (2 * seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
    for (uint32_t i = 0; i < count; i++) {
        tensor item = tensor_at(model, i);
        write_data(&file, &item, &random);
    }
    gpuhal_status status = cli_gguf_close(&file);
    *file_size = file.output.size;
    return status;
}
