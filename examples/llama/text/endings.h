/* The tokens with which a model ends its text, or its turn in a chat. They need no tokenizer. */
#ifndef LLAMA_ENDINGS_H
#define LLAMA_ENDINGS_H

#include "span.h"

typedef struct endings {
    bool *is_end; /* by token; the owner frees it */
    uint32_t count;
} endings;

/* Finds those of the model's `count` tokens that the file declares, or that are known by their
 * text: chat models have several, and their files often name only one. */
gpuhal_status endings_read(endings *ends, const gpuhal_gguf *file, uint32_t count);

static inline bool endings_include(const endings *ends, int32_t id) {
    return (uint32_t)id < ends->count && ends->is_end[id];
}

/* Whether some family of models ends with a token of this text. */
bool is_ending_text(span text);

#endif
