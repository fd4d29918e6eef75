/* Byte-level BPE, GGUF's "gpt2" tokenizer: a pattern splits text into words, each byte of a word
 * is spelt as a printable character, and these join in the order of a list of merges. */
#ifndef LLAMA_BPE_H
#define LLAMA_BPE_H

#include "vocabulary.h"

typedef struct bpe bpe;

/* `vocab` must outlive it. An unknown pre-tokenizer is GPUHAL_ERROR_UNSUPPORTED. */
gpuhal_status bpe_create(const gpuhal_gguf *file, const vocabulary *vocab, bpe **created);
void bpe_release(bpe *coder);

/* Not if the file names no pre-tokenizer: a wrong guess would split numbers and spaces wrongly. */
bool bpe_can_encode(const bpe *coder);

/* Whether prompts start with BOS when the file does not say. */
bool bpe_adds_bos(const bpe *coder);

gpuhal_status bpe_encode(bpe *coder, span text, token_list *tokens);

/* Writes the bytes that a token's text stands for, which are no more than its own. */
size_t bpe_decode(span spelling, char *bytes);

#endif
