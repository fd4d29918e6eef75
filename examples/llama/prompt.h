/* The prompt that the options give, as token ids. */
#ifndef LLAMA_PROMPT_H
#define LLAMA_PROMPT_H

#include "options.h"
#include "text/tokenizer.h"

/* Such as "1,2,3". */
bool prompt_is_id_list(const char *list);

/* Checks it against the model's vocabulary size and `context`. Only a text needs `t`. */
gpuhal_status prompt_read(const options *o, tokenizer *t, uint32_t vocabulary, uint32_t context,
                          token_list *prompt);

#endif
