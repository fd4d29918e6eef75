#include "support/layered_model.h"

#include <stdio.h>

void add_f32(sample_model *sample, const char *name, uint64_t columns, uint64_t rows) {
    snprintf(sample_add(sample, GPUHAL_TYPE_F32, columns, rows)->name, 32, "%s", name);
}

sample_model *layered_model(bool tied, bool with_keys) {
    sample_model *sample = sample_create();
    add_f32(sample, "token_embd.weight", WIDTH, VOCABULARY);
    add_f32(sample, "rope_freqs.weight", WIDTH, 1);
    for (int i = 0; i < 2 * LAYERS; i++) {
        char name[32];
        snprintf(name, sizeof name, "blk.%d.%s", i / 2, i % 2 ? "matrix" : "norm");
        add_f32(sample, name, WIDTH, i % 2 ? 40 : 1);
    }
    if (!tied)
        add_f32(sample, "output.weight", WIDTH, VOCABULARY);
    gguf_writer writer = {0};
    gguf_add_string(&writer, "general.architecture", "any");
    if (with_keys) {
        gguf_add_u32(&writer, "any.context_length", 128);
        gguf_add_u32(&writer, "any.embedding_length", WIDTH);
        gguf_add_u32(&writer, "any.attention.head_count", 4);
        gguf_put_key(&writer, "any.attention.head_count_kv", GPUHAL_GGUF_ARRAY);
        gguf_put_array(&writer, GPUHAL_GGUF_I32, LAYERS);
        for (int i = 0; i < LAYERS; i++)
            gguf_put_integer(&writer, GPUHAL_GGUF_I32, i ? 2 : 4);
    }
    sample_save(sample, writer);
    return sample;
}

int layered_set_up(void **state) {
    *state = layered_model(false, true);
    return 0;
}

int layered_tear_down(void **state) {
    sample_free(*state);
    return 0;
}

static bool holds(gpuhal_model *model, const sample_model *sample, size_t index) {
    gpuhal_weight *weight;
    if (gpuhal_model_weight_at(model, index, &weight) == GPUHAL_ERROR_NOT_FOUND)
        return false;
    assert_true(sample_matches(&sample->tensors[index], weight, GPUHAL_EXPAND_NONE));
    return true;
}

void assert_holds(gpuhal_model *model, const sample_model *sample, const char *pattern) {
    char found[SAMPLE_MAX_TENSORS + 1] = "";
    for (size_t i = 0; i < sample->count; i++)
        found[i] = holds(model, sample, i) ? '#' : '.';
    assert_string_equal(found, pattern);
}
