#include "options.h"

#include "prompt.h"

void options_check(const options *o) {
    const char *program = o->program;
    cli_targets targets;
    cli_read_targets(program, &o->placing, &targets);
    cli_mapping_flags(program, o->mapping);
    if ((o->text != NULL) + (o->tokens != NULL) + (o->random_tokens > 0) != 1)
        cli_usage_error(program, "give one of -p, --tokens and --random-tokens");
    if (o->tokens && !prompt_is_id_list(o->tokens))
        cli_usage_error(program, "--tokens takes ids with commas between, such as 1,2,3");
    if (o->batch == 0 || o->batch > MAX_BATCH)
        cli_usage_error(program, "--batch is from 1 to %d", MAX_BATCH);
    if (o->repeat > MAX_REPEAT)
        cli_usage_error(program, "--repeat is at most %d", MAX_REPEAT);
    if (o->context > INT32_MAX)
        cli_usage_error(program, "--context is at most %d", INT32_MAX);
}

options options_parse(int argc, char **argv) {
    options o = {.program = "gpuhal-llama", .max_tokens = 128, .batch = MAX_BATCH};
    const cli_option table[] = {
        {"--model", "FILE", "a GGUF file", "-m", .required = true, .text = &o.model},
        {"--device", "ID,...", "a device, or several to fill; default: the GPUs, then the CPU",
         .text = &o.placing.devices},
        CLI_SPLIT_OPTION(&o.placing.split),
        CLI_MEMORY_OPTION(&o.placing.budgets),
        CLI_HEADROOM_OPTION(&o.placing.headroom),
        CLI_WAIT_OPTION(&o.wait),
        {"--no-reserve", NULL, "run even if the plan does not fit", .flag = &o.no_reserve},
        CLI_MAPPING_OPTIONS(&o.mapping),
        {"--threads", "N", "CPU threads; default: the cores", "-t", .number = &o.threads},
        {"--prompt", "TEXT", "the text to continue", "-p", .text = &o.text},
        {"--tokens", "1,2,3", "the prompt as token ids", .text = &o.tokens},
        {"--random-tokens", "N", "a prompt of N random ids, the same on every run",
         .number = &o.random_tokens},
        {"--predict", "N", "the most tokens to write; default: 128", "-n", .number = &o.max_tokens},
        {"--context", "N", "the cache's positions; default: those needed, up to the model's limit",
         .number = &o.context},
        {"--batch", "N", "prompt tokens in one pass; default: 512", .number = &o.batch},
        {"--stepwise", NULL, "feed the prompt through the decoding list", .flag = &o.stepwise},
        {"--precise", NULL, "keep activations in f32 rather than round them", .flag = &o.precise},
        {"--ignore-eos", NULL, "go on past the end of the text", .flag = &o.ignore_eos},
        {"--logits", "OUT", "write the f32 logits that follow the prompt", .text = &o.logits},
        {"--final-logits", "OUT", "write those that chose the last token; implies --ignore-eos",
         .text = &o.final_logits},
        {"--repeat", "N", "run N more times, and report their medians", .number = &o.repeat},
        {"--profile", NULL, "report the time in each kernel", .flag = &o.profile},
        CLI_JSON_OPTION(&o.json),
        {0},
    };
    cli_parse(o.program, table, argc, argv);
    options_check(&o);
    o.ignore_eos |= o.final_logits != NULL; /* steps queued past the end would overwrite them */
    return o;
}
