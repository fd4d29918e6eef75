/* gpuhal-llama: a small inference engine, and the library's tutorial. Read weights.c, forward.c,
 * stage.c, choice.c and generator.c in that order. */
#include "output.h"
#include "report.h"

typedef struct listener {
    engine *engine;
    printer *out; /* NULL to print nothing */
} listener;

static bool take_token(void *user, int32_t id) {
    const listener *l = user;
    engine *e = l->engine;
    e->ended = !e->options.ignore_eos && endings_include(&e->endings, id);
    if (l->out && !e->ended)
        print_token(e, l->out, id);
    e->reply.ids[e->reply.count++] = id;
    return !e->ended && !ferror(stdout);
}

static gpuhal_status generate(engine *e, printer *out, float *prompt_logits, outcome *result) {
    request r = {.prompt = &e->prompt,
                 .max_tokens = e->max_tokens,
                 .stepwise = e->options.stepwise,
                 .prompt_logits = prompt_logits,
                 .on_token = take_token,
                 .user = &(listener){e, out}};
    e->reply.count = 0;
    return generator_run(&e->generator, &r, result);
}

static gpuhal_status first_run(engine *e, outcome *result) {
    const options *o = &e->options;
    printer out = {.stream = stdout};
    gpuhal_status status = generate(e, o->json ? NULL : &out, o->logits ? e->logits : NULL, result);
    if (!o->json && (status == GPUHAL_OK || e->reply.count > 0))
        printer_write(&out, span_of("\n"));
    CLI_TRY(status);
    return o->logits ? write_logits(e, o->logits) : GPUHAL_OK;
}

/* The first run was the warm-up. */
static gpuhal_status repeat_runs(engine *e, outcome *result) {
    double prefill[MAX_REPEAT], decode[MAX_REPEAT];
    for (uint32_t i = 0; i < e->options.repeat; i++) {
        CLI_TRY(generate(e, NULL, NULL, result));
        prefill[i] = result->prefill_seconds;
        decode[i] = result->decode_seconds;
    }
    result->prefill_seconds = cli_median(prefill, e->options.repeat);
    result->decode_seconds = cli_median(decode, e->options.repeat);
    return GPUHAL_OK;
}

static gpuhal_status run(engine *e) {
    outcome result;
    CLI_TRY(engine_open(e));
    CLI_TRY(first_run(e, &result));
    if (e->options.repeat > 0)
        CLI_TRY(repeat_runs(e, &result));
    if (e->options.final_logits)
        CLI_TRY(fetch_and_write_logits(e, e->generator.last, e->options.final_logits));
    return report(e, result);
}

int main(int argc, char **argv) {
    engine e = {.options = options_parse(argc, argv)};
    int status = cli_report(run(&e));
    engine_close(&e);
    return cli_finish(status);
}
