/* gpuhal-llama's command line. */
#ifndef LLAMA_OPTIONS_H
#define LLAMA_OPTIONS_H

#include "common/cli.h"
#include "common/loading.h"
#include "common/placing.h"

enum { MAX_BATCH = 512, MAX_REPEAT = 1000 };

typedef struct options {
    const char *program, *model, *text, *tokens, *logits, *final_logits;
    uint32_t threads, random_tokens, max_tokens, context, batch, repeat, wait;
    bool precise, ignore_eos, stepwise, profile, no_reserve, json;
    cli_placing placing;
    cli_mapping mapping;
} options;

/* Wrong usage ends the program, in both. The second is for options that were parsed elsewhere. */
options options_parse(int argc, char **argv);
void options_check(const options *o);

#endif
