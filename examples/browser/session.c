/* The example engine, as three calls for worker.js. A worker holds one device and one model, and
 * the page frees them by ending the worker. */
#include "generator.h"
#include "imports.h"
#include "prompt.h"
#include "text/endings.h"

#include <emscripten/em_macros.h>

/* Stop takes effect between two batches of the prompt, so they are short. */
enum { GPU_BATCH = 64, CPU_BATCH = 8 };

static struct {
    gpuhal_context *context;
    gpuhal_device *device;
    gpuhal_gguf *file;
    config config;
    tokenizer *tokenizer;
    endings endings;
    gpuhal_model *model;
} session;

/* What one prompt needs. */
typedef struct run {
    token_list prompt;
    stage stage;
    generator generator;
    float *logits;
} run;

gpuhal_status session_open(const char *device);
gpuhal_status session_load(const char *name, double size);
gpuhal_status session_generate(const char *text, uint32_t max_tokens);

EMSCRIPTEN_KEEPALIVE gpuhal_status session_open(const char *device) {
    if (!session.context)
        CLI_TRY(gpuhal_context_create(NULL, &session.context));
    CLI_TRY(gpuhal_device_open(session.context, device, &session.device));
    const gpuhal_device_info *info = gpuhal_device_get_info(session.device);
    page_show_device(info->name, info->kind == GPUHAL_DEVICE_SOFTWARE);
    return GPUHAL_OK;
}

static gpuhal_status read_file(void *user, void *target, uint64_t offset, size_t size) {
    (void)user;
    char *failure = page_read(target, (double)offset, size);
    gpuhal_status status = failure ? gpuhal_fail(GPUHAL_ERROR_IO, "%s", failure) : GPUHAL_OK;
    free(failure);
    return status;
}

static bool show_progress(void *user, uint64_t done, uint64_t total) {
    (void)user;
    page_show_progress((double)done, (double)total);
    return true;
}

static void show_name(const char *file_name) {
    gpuhal_string name = {file_name, strlen(file_name)};
    gpuhal_gguf_get_string(session.file, "general.name", &name);
    char text[100];
    gpuhal_escape_text(name.data, name.size, text, sizeof text);
    page_show_model(text);
}

EMSCRIPTEN_KEEPALIVE gpuhal_status session_load(const char *name, double size) {
    const gpuhal_status status = gpuhal_gguf_open_with(
        GPUHAL_DESC(gpuhal_gguf_desc, .source = GPUHAL_GGUF_FROM_READER,
                    .reader = {read_file, NULL, (uint64_t)size}, .path = name),
        &session.file);
    if (status == GPUHAL_ERROR_NOT_FOUND) /* its other shards, which a page cannot look for */
        return gpuhal_fail(
            GPUHAL_ERROR_UNSUPPORTED,
            "it is split over several files; join them with llama-gguf-split --merge");
    CLI_TRY(status);
    CLI_TRY(config_read(session.file, &session.config));
    CLI_TRY(weights_check(&session.config, session.file));
    CLI_TRY(tokenizer_create(session.file, &session.tokenizer));
    CLI_TRY(tokenizer_check_encoding(session.tokenizer, session.file));
    CLI_TRY(endings_read(&session.endings, session.file, session.config.vocabulary));
    show_name(name);
    gpuhal_load_desc load = weights_load_desc(session.file);
    load.progress = show_progress;
    return gpuhal_model_load(session.device, &load, &session.model);
}

static gpuhal_status take_batch(void *user, uint32_t count) {
    const run *r = user;
    CLI_TRY(gpuhal_queue_finish(r->stage.queue));
    page_show_progress(count, (double)r->prompt.count);
    return page_is_stopped() ? gpuhal_fail(GPUHAL_ERROR_CANCELLED, "stopped") : GPUHAL_OK;
}

static bool take_token(void *user, int32_t id) {
    (void)user;
    if (endings_include(&session.endings, id))
        return false;
    span text = tokenizer_decode(session.tokenizer, id);
    page_show_token(id, text.data, text.size);
    return !page_is_stopped();
}

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static gpuhal_status generate(run *r, const char *text, uint32_t max_tokens) {
    const config *c = &session.config;
    CLI_TRY(prompt_read(&(options){.text = text}, session.tokenizer, c->vocabulary, UINT32_MAX,
                        &r->prompt));
    uint32_t length = (uint32_t)r->prompt.count;
    if (length >= c->context)
        return gpuhal_fail(GPUHAL_ERROR_LIMIT,
                           "the prompt has %u tokens, and the model's context holds %u", length,
                           c->context);
    max_tokens = smaller(max_tokens, c->context - length);
    CLI_TRY(config_check_length(c, length + max_tokens));
    r->logits = calloc(c->vocabulary, sizeof *r->logits);
    if (!r->logits)
        return cli_out_of_memory();

    const gpuhal_device_kind kind = gpuhal_device_get_info(session.device)->kind;
    const bool on_cpu = kind == GPUHAL_DEVICE_CPU || kind == GPUHAL_DEVICE_SOFTWARE;
    transformer shape = {.config = c,
                         .capacity = length + max_tokens,
                         .max_batch = smaller(length, on_cpu ? CPU_BATCH : GPU_BATCH),
                         .outputs = 1};
    r->stage.weights = (weights){.model = session.model, .extent = {0, c->layers, true, true}};
    CLI_TRY(stage_create(&r->stage, &shape, length));
    CLI_TRY(generator_create(&r->generator, &r->stage, 1));
    outcome result;
    CLI_TRY(generator_run(&r->generator,
                          &(request){.prompt = &r->prompt,
                                     .max_tokens = max_tokens,
                                     .prompt_logits = r->logits,
                                     .on_batch = take_batch,
                                     .on_token = take_token,
                                     .user = r},
                          &result));
    page_take_logits(r->logits, c->vocabulary);
    return GPUHAL_OK;
}

EMSCRIPTEN_KEEPALIVE gpuhal_status session_generate(const char *text, uint32_t max_tokens) {
    run r = {0};
    gpuhal_status status = generate(&r, text, max_tokens);
    char message[1024]; /* releasing may leave another */
    snprintf(message, sizeof message, "%s", gpuhal_last_error());
    generator_release(&r.generator);
    r.stage.weights.model = NULL; /* it stays for the next prompt */
    stage_release(&r.stage);
    free(r.prompt.ids);
    free(r.logits);
    return gpuhal_fail(status, "%s", message);
}
