/* example-llamacpp: plans, reserves, loads with llama.cpp, generates, unloads and releases. */
#include "provider.h"

#include "common/cli.h"

#include <llama.h>

#include <stdlib.h>
#include <string.h>

static void log_errors(enum ggml_log_level level, const char *text, void *user) {
    (void)user;
    if (level == GGML_LOG_LEVEL_ERROR)
        cli_fail("llama.cpp: %.*s", (int)strcspn(text, "\n"), text);
}

typedef struct reply {
    size_t size;
    char *text;
    bool lost; /* some of it, for want of memory */
} reply;

/* A token may end within a character, so the text is printed whole. */
static void gather(void *user, const char *text, size_t size) {
    reply *r = user;
    char *longer = realloc(r->text, r->size + size + 1);
    if (!longer) {
        r->lost = true;
        return;
    }
    memcpy(longer + r->size, text, size);
    r->text = longer;
    r->size += size;
}

static gpuhal_status print_reserved(gpuhal_allocator *allocator, const char *when) {
    gpuhal_memory_stats status = {.struct_size = sizeof status};
    CLI_TRY(gpuhal_allocator_query_memory(allocator, "cpu", &status));
    fprintf(stderr, "%s: %llu bytes of the host's are reserved and not allocated\n", when,
            (unsigned long long)status.reserved);
    return GPUHAL_OK;
}

static gpuhal_status run(const provider_options *options, const char *prompt, uint32_t max_tokens) {
    reply answer = {0};
    provider *p;
    CLI_TRY(provider_load(options, &p));
    const gpuhal_plan_info *plan = gpuhal_plan_get_info(provider_plan(p));
    fprintf(stderr, "n_gpu_layers: %u of %u\n", plan->n_gpu_layers, plan->layer_count);
    gpuhal_status status = print_reserved(options->allocator, "loaded");
    if (status == GPUHAL_OK)
        status = provider_generate(p, prompt, max_tokens, gather, &answer);
    provider_unload(p);
    if (status == GPUHAL_OK && answer.lost)
        status = cli_out_of_memory();
    if (status == GPUHAL_OK) {
        cli_print_text(stdout, answer.text, answer.size);
        printf("\n");
    }
    free(answer.text);
    CLI_TRY(status);
    return print_reserved(options->allocator, "unloaded");
}

int main(int argc, char **argv) {
    provider_options options = {.context_length = 2048};
    const char *prompt = NULL;
    uint32_t max_tokens = 64, seconds = 0;
    uint64_t headroom = 0;
    const cli_option table[] = {
        {"--model", "FILE", "a GGUF file", "-m", .required = true, .text = &options.model},
        {"--prompt", "TEXT", "the text to continue", "-p", .required = true, .text = &prompt},
        {"--predict", "N", "the most tokens to write; default: 64", "-n", .number = &max_tokens},
        {"--context", "N", "default: 2048", .number = &options.context_length},
        {"--threads", "N", "CPU threads; default: the cores", "-t",
         .number = &options.thread_count},
        CLI_HEADROOM_OPTION(&headroom),
        CLI_WAIT_OPTION(&seconds),
        {0},
    };
    cli_parse("example-llamacpp", table, argc, argv);
    options.timeout = cli_nanoseconds(seconds);

    llama_log_set(log_errors, NULL);
    llama_backend_init();
    gpuhal_status status = cli_create_allocator(0, headroom, &options.allocator);
    int exit_status = cli_report(status == GPUHAL_OK ? run(&options, prompt, max_tokens) : status);
    gpuhal_allocator_release(options.allocator);
    llama_backend_free();
    return cli_finish(exit_status);
}
