/* A file's tokens. It points into the file, which must stay open. */
#ifndef LLAMA_VOCABULARY_H
#define LLAMA_VOCABULARY_H

#include "lookup.h"
#include "token_list.h"

/* The values of tokenizer.ggml.token_type. */
typedef enum token_kind {
    TOKEN_NORMAL = 1,
    TOKEN_UNKNOWN = 2,
    TOKEN_CONTROL = 3,
    TOKEN_USER_DEFINED = 4,
    TOKEN_UNUSED = 5,
    TOKEN_BYTE = 6,
} token_kind;

typedef struct vocabulary {
    int32_t count;
    const span *texts;
    gpuhal_gguf_array kinds, scores; /* either may be empty */
    lookup ids;
    size_t longest;            /* in bytes */
    int32_t bos, eos, unknown; /* or NO_TOKEN */
} vocabulary;

/* Keeps the caller's `bos`, `eos` and `unknown` where the file names none. */
gpuhal_status vocabulary_read(vocabulary *vocab, const gpuhal_gguf *file);
void vocabulary_free(vocabulary *vocab);

token_kind vocabulary_kind(const vocabulary *vocab, int32_t id);
double vocabulary_score(const vocabulary *vocab, int32_t id);

/* Reads an array of strings and indexes it. */
gpuhal_status read_strings(const gpuhal_gguf *file, const char *key, lookup *table, int32_t *count);

#endif
