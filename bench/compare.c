/* gpuhal-bench compare: the other benchmarks in turn, for every row that is published beside
 * llama.cpp. */
#include "options.h"

#include <stdlib.h>
#include <string.h>

typedef struct comparison {
    const char *dense, *others, *programs, *plugin, *device, *repeats, *rotate;
    bool json;
} comparison;

/* `words` is a subcommand's own, ended by NULL. */
static int run(const comparison *c, int (*subcommand)(int, char **), const char *const *words) {
    const char *argv[32] = {"compare", "--repeats", c->repeats, "--rotate", c->rotate, "--json"};
    int argc = 5 + c->json;
    if (c->device) {
        argv[argc++] = "--device";
        argv[argc++] = c->device;
    }
    while (*words)
        argv[argc++] = *words++;
    argv[argc] = NULL;
    return subcommand(argc, (char **)argv);
}

#define RUN(subcommand, ...) run(c, subcommand, (const char *const[]){__VA_ARGS__, NULL})
#define RUN_ENGINE(...) \
    RUN(bench_engine, "--llama-bench", bench, "--plugin", c->plugin, __VA_ARGS__)

/* A failed part does not stop the rest. */
static int run_all(const comparison *c) {
    char bench[4096], ggml[4096], model[4096];
    snprintf(bench, sizeof bench, "%s/llama-bench", c->programs);
    snprintf(ggml, sizeof ggml, "%s/libggml.so", c->programs);
    int failed = RUN_ENGINE(c->dense, "--after", "0,8192", "--prefill", "512,30000",
                            "--conversations", "1,2,4,8,16,32,64,128");
    failed |= RUN_ENGINE(c->dense, "--after", "30000", "--prefill", "0", "--cache", "q8_0");
    for (const char *at = c->others; *at; at += *at == ',') {
        const size_t length = strcspn(at, ",");
        snprintf(model, sizeof model, "%.*s", (int)length, at);
        failed |= RUN_ENGINE(model);
        at += length;
    }
    failed |= RUN(bench_attention, "--context", "512,8192");
    failed |= RUN(bench_attention, "--context", "512,8192", "--page", "16");
    failed |= RUN(bench_attention, "--context", "512,8192", "--cache", "q8_0");
    failed |= RUN(bench_matmul, "--type", "all", "--tokens", "1,8,512", "--ggml", ggml);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int bench_compare(int argc, char **argv) {
    comparison c = {.others = "", .repeats = "3", .rotate = "1G"};
    const cli_option options[] = {
        {"FILE", NULL, "a dense GGUF model, for the long contexts and the conversations too",
         .required = true, .text = &c.dense},
        {"--also", "FILE,...", "more models, to decode and prefill", .text = &c.others},
        {"--llama-cpp", "FOLDER", "where its programs and libggml are", .required = true,
         .text = &c.programs},
        {"--plugin", "FILE", "the ggml plug-in", .required = true, .text = &c.plugin},
        {"--repeats", "N", "timed runs after the warm-up; default: 3", .text = &c.repeats},
        {"--rotate", "SIZE", "bytes to rotate through; default: 1G", .text = &c.rotate},
        CLI_DEVICE_OPTION(&c.device),
        CLI_JSON_OPTION(&c.json),
        {0},
    };
    cli_parse("gpuhal-bench compare", options, argc, argv);
    return run_all(&c);
}
