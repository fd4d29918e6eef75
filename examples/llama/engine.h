/* Everything that one run of gpuhal-llama holds. */
#ifndef LLAMA_ENGINE_H
#define LLAMA_ENGINE_H

#include "generator.h"
#include "placement.h"
#include "prompt.h"
#include "text/endings.h"

typedef struct engine {
    options options;
    gpuhal_gguf *file;
    config config;
    tokenizer *tokenizer; /* NULL if the file has none that we know */
    endings endings;
    token_list prompt;
    uint32_t max_tokens; /* as asked, or as many as fit */
    transformer shape;   /* what all stages have in common */

    placement placement;
    stage *stages;
    uint32_t stage_count;
    generator generator;
    double load_seconds;

    float *logits;    /* room for the vocabulary's */
    token_list reply; /* with room for max_tokens */
    bool ended;       /* the model ended its text */
} engine;

/* `e` starts zeroed but for its options, and is closed even if this fails. */
gpuhal_status engine_open(engine *e);
/* Its first half, which needs no device, so that a mistake is reported at once. */
gpuhal_status engine_prepare(engine *e);
void engine_close(engine *e);

#endif
