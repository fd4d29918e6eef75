/* llama.cpp's own benchmarks, on its backend or on the plug-in. */
#ifndef BENCH_LLAMA_CPP_H
#define BENCH_LLAMA_CPP_H

#include "session.h"

enum { CONVERSATION_PROMPT = 512 };

typedef struct llama_setup {
    const char *bench;  /* llama-bench, which has llama-batched-bench beside it */
    const char *plugin; /* NULL for its own backend */
    const char *model;
    const char *cache; /* a type, as llama.cpp spells it */
} llama_setup;

/* One process's work: each prompt alone, and then tokens decoded after `depth` others, which is
 * zero if there are prompts. Or else, tokens decoded in each count of conversations. */
typedef struct workload {
    cli_list prompts;
    cli_list conversations;
    uint32_t depth;
    uint32_t decoded;
} workload;

static inline uint32_t workload_rows(const workload *work) {
    return work->conversations.count ? work->conversations.count
                                     : work->prompts.count + (work->decoded != 0);
}

/* Gives tokens a second for each of the rows. */
gpuhal_status llama_time(const session *s, const llama_setup *setup, const workload *work,
                         double *rates);

#endif
