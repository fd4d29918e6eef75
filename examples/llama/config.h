/* A model's sizes and constants, from the file's metadata. */
#ifndef LLAMA_CONFIG_H
#define LLAMA_CONFIG_H

#include "common.h"

typedef struct config {
    const char *architecture;
    bool head_norms; /* queries and keys are normalised head by head */
    uint32_t layers, width, ffn_width, vocabulary, context;
    uint32_t heads, kv_heads, head_size;
    uint64_t query_width, kv_width; /* of all heads */
    float norm_epsilon;
    gpuhal_rotation rotation; /* without its factors, which are a tensor */
} config;

gpuhal_status config_read(const gpuhal_gguf *file, config *c);

#endif
