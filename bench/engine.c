/* A whole model's tokens a second: gpuhal-llama's or the ggml plug-in's, and llama-bench's on its
 * own backend for the same work. */
#include "child.h"
#include "llama_cpp.h"
#include "run.h"

#include "common/loading.h"

#include <math.h>
#include <string.h>

typedef struct options {
    session_options session;
    llama_setup llama;
    int cache;
    cli_list prefills;
    cli_list depths;
    cli_list conversations;
    uint32_t decoded;
    uint32_t load_flags;
} options;

static const table_column columns[] = {
    {"model", "model", -12, NULL},
    {"test", "test", -8, NULL},
    {"tokens", "tokens", 6, "%.0f"},
    {"depth", "after", 6, "%.0f"},
    {"conversations", "at once", 7, "%.0f"},
    {"cache", "cache", -5, NULL},
    {"tokens_per_second", "tokens/s", 9, "%.1f"},
    {"percent_of_ceiling", "ceiling", 7, "%.0f%%"},
    {"peer_tokens_per_second", "llama.cpp", 9, "%.1f"},
    {"ratio", "ratio", 6, "%.2fx"},
    {0},
};

/* The fraction of its experts that a token uses. */
static double share_of_experts(const gpuhal_gguf *file) {
    gpuhal_string name;
    char key[256];
    uint32_t used, count;
    if (gpuhal_gguf_get_string(file, "general.architecture", &name))
        return 1;
    snprintf(key, sizeof key, "%.*s.expert_used_count", (int)name.size, name.data);
    if (gpuhal_gguf_get_u32(file, key, &used))
        return 1;
    snprintf(key, sizeof key, "%.*s.expert_count", (int)name.size, name.data);
    return gpuhal_gguf_get_u32(file, key, &count) || !count ? 1 : (double)used / count;
}

/* Every tensor, less unused experts and an embedding table that is not also the output's matrix. */
static gpuhal_status count_bytes_read(const char *path, double *bytes) {
    gpuhal_gguf *file;
    CLI_TRY(gpuhal_gguf_open(path, &file));
    const gpuhal_gguf_tensor *unread = gpuhal_gguf_find_tensor(file, "output.weight")
                                           ? gpuhal_gguf_find_tensor(file, "token_embd.weight")
                                           : NULL;
    double share = share_of_experts(file);
    const gpuhal_gguf_tensor *tensor;
    for (size_t i = 0; (tensor = gpuhal_gguf_tensor_at(file, i)); i++)
        if (tensor != unread)
            *bytes += (double)tensor->size * (strstr(tensor->name.data, "_exps.") ? share : 1);
    gpuhal_gguf_release(file);
    return GPUHAL_OK;
}

/* Its first token comes from the prompt, which cannot be empty. */
static gpuhal_status time_example(const session *s, const options *o, uint32_t prompt,
                                  uint32_t decoded, double *rate) {
    child c = {0};
    child_add_neighbour(&c, bench_program, "gpuhal-llama");
    child_add(&c, " -t %u -m", gpuhal_context_thread_count(gpuhal_device_context(s->device)));
    child_add_word(&c, o->llama.model);
    if (o->load_flags)
        child_add_word(&c, o->load_flags == GPUHAL_LOAD_MAP ? "--map" : "--no-map");
    prompt += !prompt;
    child_add(&c, " --random-tokens %u -n %u --context %u --repeat %u --ignore-eos --json --device",
              prompt, decoded + 1, prompt + decoded + 1, o->session.repeats);
    child_add_word(&c, gpuhal_device_get_info(s->device)->id);
    return child_figures(&c, decoded ? "decode_tokens_per_second" : "prefill_tokens_per_second", 1,
                         rate);
}

static gpuhal_status time_ours(const session *s, const options *o, const workload *work,
                               double *rates) {
    if (o->llama.plugin)
        return llama_time(s, &o->llama, work, rates);
    for (uint32_t i = 0; i < work->prompts.count; i++)
        CLI_TRY(time_example(s, o, (uint32_t)work->prompts.values[i], 0, rates++));
    return work->decoded ? time_example(s, o, work->depth, work->decoded, rates) : GPUHAL_OK;
}

/* `most` is the steps a second that reading the weights allows. */
static gpuhal_status add_rows(const session *s, table *t, const options *o, const workload *work,
                              double most) {
    double ours[CLI_MAX_LIST + 1];
    double peers[CLI_MAX_LIST + 1];
    llama_setup peer = o->llama;
    peer.plugin = NULL;
    if (!workload_rows(work))
        return GPUHAL_OK;
    CLI_TRY(time_ours(s, o, work, ours));
    if (peer.bench)
        CLI_TRY(llama_time(s, &peer, work, peers));
    const char *slash = strrchr(peer.model, '/');
    for (uint32_t i = 0; i < workload_rows(work); i++) {
        const bool is_prompt = i < work->prompts.count;
        const double together =
            work->conversations.count ? (double)work->conversations.values[i] : 1;
        const double theirs = peer.bench ? peers[i] : NAN;
        table_row(t, (table_cell[]){{.text = slash ? slash + 1 : peer.model},
                                    {.text = is_prompt ? "prefill" : "decode"},
                                    {is_prompt ? (double)work->prompts.values[i] : work->decoded},
                                    {work->depth},
                                    {together},
                                    {.text = peer.cache},
                                    {ours[i]},
                                    {is_prompt ? NAN : 100 * ours[i] / together / most},
                                    {theirs},
                                    {ours[i] / theirs}});
    }
    return GPUHAL_OK;
}

static gpuhal_status measure(session *s, table *t, double ceiling, const void *user) {
    const options *o = user;
    double bytes = 0;
    CLI_TRY(count_bytes_read(o->llama.model, &bytes));
    workload first = {.decoded = o->depths.values[0] ? 0 : o->decoded};
    for (uint32_t i = 0; i < o->prefills.count; i++)
        if (o->prefills.values[i])
            first.prompts.values[first.prompts.count++] = o->prefills.values[i];
    CLI_TRY(add_rows(s, t, o, &first, ceiling / bytes));
    for (uint32_t i = first.decoded != 0; i < o->depths.count; i++)
        CLI_TRY(add_rows(s, t, o,
                         &(workload){.depth = (uint32_t)o->depths.values[i], .decoded = o->decoded},
                         ceiling / bytes));
    const workload together = {.conversations = o->conversations, CONVERSATION_PROMPT, o->decoded};
    return o->conversations.count && o->decoded ? add_rows(s, t, o, &together, ceiling / bytes)
                                                : GPUHAL_OK;
}

int bench_engine(int argc, char **argv) {
    const char *usage = "gpuhal-bench engine";
    options o = {
        .session = SESSION_DEFAULTS, .prefills = {1, {512}}, .depths = {1}, .decoded = 128};
    cli_mapping mapping = {0};
    const cli_option known[] = {
        {"FILE", NULL, "a GGUF model", .required = true, .text = &o.llama.model},
        {"--llama-bench", "PATH", "llama.cpp's benchmark, to compare with", .text = &o.llama.bench},
        {"--plugin", "FILE", "time llama-bench on this ggml plug-in, in place of gpuhal-llama",
         .text = &o.llama.plugin},
        {"--decode", "N", "tokens to decode, or 0; default: 128", .number = &o.decoded},
        {"--after", "N", "tokens in the context before decoding; default: 0", .numbers = &o.depths},
        {"--prefill", "N", "prompt lengths, or 0; default: 512", .numbers = &o.prefills},
        {"--conversations", "N", "with --plugin, also decode so many at once, after 512 each",
         .numbers = &o.conversations},
        {"--cache", "f16|q8_0|q4_0", "with --plugin, the cache's type", .choice = &o.cache},
        CLI_MAPPING_OPTIONS(&mapping),
        SESSION_ROTATE_OPTION(o.session),
        SESSION_OPTIONS(o.session),
        {0},
    };
    cli_parse(usage, known, argc, argv);
    o.llama.cache = (const char *[]){"f16", "q8_0", "q4_0"}[o.cache];
    if (!o.llama.plugin && (o.cache || o.conversations.count))
        cli_usage_error(usage, "--cache and --conversations need --plugin");
    bench_require_counts(usage, "--conversations", &o.conversations);
    if (o.llama.plugin && !o.llama.bench)
        cli_usage_error(usage, "--plugin needs --llama-bench");
    o.load_flags = cli_mapping_flags(usage, mapping);
    uint64_t largest = o.decoded;
    for (uint32_t i = 0; i < CLI_MAX_LIST; i++)
        largest |= o.depths.values[i] | o.prefills.values[i];
    if (largest >> 24)
        cli_usage_error(usage, "a count of tokens is below 2^24");
    return bench_run(&o.session, columns, measure, &o);
}
