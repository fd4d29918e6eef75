/* SentencePiece, GGUF's "llama" tokenizer: spaces are spelt U+2581, neighbours join into the
 * best-scoring token that they form, and what no token covers is spelt byte by byte, as <0x0A>. */
#ifndef LLAMA_SENTENCEPIECE_H
#define LLAMA_SENTENCEPIECE_H

#include "vocabulary.h"

/* The ids of a file that names none. */
enum { SENTENCEPIECE_UNKNOWN, SENTENCEPIECE_BOS, SENTENCEPIECE_EOS };

gpuhal_status sentencepiece_encode(const vocabulary *vocab, span text, bool add_space,
                                   token_list *tokens);

/* Writes the bytes that a token stands for, which are no more than its text's. */
size_t sentencepiece_decode(const vocabulary *vocab, int32_t id, char *bytes);

#endif
