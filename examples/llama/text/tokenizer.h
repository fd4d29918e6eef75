/* Text to token ids and back, by the tokenizer that a file's metadata describes. */
#ifndef LLAMA_TOKENIZER_H
#define LLAMA_TOKENIZER_H

#include "span.h"
#include "token_list.h"

typedef struct tokenizer tokenizer;

/* `file` must outlive it. GPUHAL_ERROR_UNSUPPORTED if the file has none, or an unknown one. */
gpuhal_status tokenizer_create(const gpuhal_gguf *file, tokenizer **created);
void tokenizer_release(tokenizer *t);

/* Call it before encoding. GPUHAL_ERROR_UNSUPPORTED if the file does not say how to encode, or asks
 * for a step that is missing here; decoding still works. A lesser doubt is a warning on stderr. */
gpuhal_status tokenizer_check_encoding(const tokenizer *t, const gpuhal_gguf *file);

/* Adds the ids of `text`. A special token written out in it, such as <|im_start|>, is one id. */
gpuhal_status tokenizer_encode(tokenizer *t, span text, token_list *tokens);

/* The same, with the BOS and EOS tokens that the file asks for round a prompt. */
gpuhal_status tokenizer_encode_prompt(tokenizer *t, span text, token_list *tokens);

/* A token's bytes, valid until the next call. Control tokens and unknown ids have none. */
span tokenizer_decode(tokenizer *t, int32_t id);

#endif
