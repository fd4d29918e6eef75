/* A text provider over libllama that knows what fits before it loads, and holds that memory against
 * other providers and processes. libgpuhal opens no device here: llama.cpp does all the work. */
#ifndef LLAMACPP_PROVIDER_H
#define LLAMACPP_PROVIDER_H

#include <gpuhal/plan.h>

typedef struct provider provider;

typedef struct provider_options {
    const char *model;
    gpuhal_allocator *allocator; /* shared, or over a mock in a test. Default: one of its own */
    uint32_t context_length;     /* default: the model's longest */
    uint32_t thread_count;       /* default: the cores */
    uint64_t timeout;            /* nanoseconds to wait for room */
} provider_options;

/* Call llama_backend_init first. Without room it fails as gpuhal_allocator_reserve does, before
 * libllama has seen the file. Without a usable ledger it warns, and loads unreserved. */
gpuhal_status provider_load(const provider_options *options, provider **loaded);
/* Frees the model, and then its reservations. */
void provider_unload(provider *p);

const gpuhal_plan *provider_plan(const provider *p);

typedef void (*provider_listener)(void *user, const char *text, size_t size);

/* Continues the prompt greedily, until the model ends its text or the context is full. Fails
 * if a logit is not finite. */
gpuhal_status provider_generate(provider *p, const char *prompt, uint32_t max_tokens,
                                provider_listener listener, void *user);

#endif
