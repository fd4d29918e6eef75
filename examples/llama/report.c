#include "report.h"

#include "common/plan_json.h"
#include "profile.h"

static double prefill_rate(const engine *e, outcome result) {
    return (double)e->prompt.count / result.prefill_seconds;
}

/* The first token comes from the prompt's pass, not from a decoding step. */
static double decode_rate(outcome result) {
    return result.tokens > 1 ? (result.tokens - 1) / result.decode_seconds : 0;
}

static const char *stop_reason(const engine *e) {
    return e->ended ? "end" : e->max_tokens < e->options.max_tokens ? "context" : "count";
}

typedef struct device_names {
    char text[GPUHAL_MAX_PLAN_PARTS * 48];
} device_names;

static device_names name_devices(const engine *e) {
    device_names names = {""};
    for (uint32_t i = 0; i < e->stage_count; i++) {
        size_t used = strlen(names.text);
        snprintf(names.text + used, sizeof names.text - used, "%s%s", i ? "+" : "",
                 gpuhal_device_get_info(e->stages[i].device)->id);
    }
    return names;
}

/* How far each device's free memory has fallen since it was opened, to hold the plan against. */
static gpuhal_status add_memory(cli_json *json, const engine *e) {
    cli_json_begin_object(json, "plan");
    cli_write_plan(json, e->placement.plan);
    cli_json_end_object(json);
    cli_json_begin_array(json, "memory_taken");
    gpuhal_status status = GPUHAL_OK;
    for (uint32_t i = 0; status == GPUHAL_OK && i < e->stage_count; i++) {
        uint64_t before = gpuhal_device_get_info(e->stages[i].device)->memory_available;
        uint64_t now = GPUHAL_UNKNOWN;
        status = gpuhal_device_query_memory(e->stages[i].device, &now);
        cli_json_figure(json, NULL,
                        before == GPUHAL_UNKNOWN || now > before ? GPUHAL_UNKNOWN : before - now);
    }
    cli_json_end_array(json);
    return status;
}

static gpuhal_status profile(const engine *e, cli_json *json) {
    if (!e->options.profile)
        return GPUHAL_OK;
    uint32_t length = (uint32_t)e->prompt.count;
    uint32_t steps = e->reply.count > 0 ? (uint32_t)e->reply.count - 1 : 0;
    return profile_report(&e->generator, length, length + steps - 1, json);
}

static void add_ids(cli_json *json, const char *key, const token_list *list) {
    cli_json_begin_array(json, key);
    for (size_t i = 0; i < list->count; i++)
        cli_json_signed(json, NULL, list->ids[i]);
    cli_json_end_array(json);
}

static gpuhal_status add_text(cli_json *json, const engine *e) {
    size_t count = e->reply.count - e->ended, size = 0; /* an ending is no part of the text */
    for (size_t i = 0; i < count; i++)
        size += tokenizer_decode(e->tokenizer, e->reply.ids[i]).size;
    char *text = malloc(size + 1), *end = text;
    if (!text)
        return cli_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        span piece = tokenizer_decode(e->tokenizer, e->reply.ids[i]);
        memcpy(end, piece.data, piece.size);
        end += piece.size;
    }
    cli_json_bytes(json, "text", text, size);
    free(text);
    return GPUHAL_OK;
}

static gpuhal_status add_members(cli_json *json, const engine *e, outcome result) {
    cli_json_string(json, "device", name_devices(e).text);
    cli_json_string(json, "architecture", e->config.architecture);
    cli_json_unsigned(json, "context", e->shape.capacity);
    cli_json_number(json, "load_seconds", e->load_seconds);
    cli_json_number(json, "seconds_to_first_token", result.prefill_seconds);
    cli_json_number(json, "prefill_tokens_per_second", prefill_rate(e, result));
    cli_json_number(json, "decode_tokens_per_second", decode_rate(result));
    cli_json_string(json, "stopped_by", stop_reason(e));
    CLI_TRY(add_memory(json, e));
    if (e->tokenizer)
        CLI_TRY(add_text(json, e));
    add_ids(json, "tokens", &e->reply);
    add_ids(json, "prompt_tokens", &e->prompt);
    return profile(e, json);
}

void report_full_context(const engine *e) {
    if (strcmp(stop_reason(e), "context") == 0)
        fprintf(stderr, "stopped: the context of %u tokens is full\n", e->shape.capacity);
}

gpuhal_status report(const engine *e, outcome result) {
    if (e->options.json) {
        cli_json json = {.stream = stdout};
        cli_json_begin_object(&json, NULL);
        gpuhal_status status = add_members(&json, e, result);
        cli_json_end_object(&json);
        return status;
    }
    report_full_context(e);
    fprintf(stderr, "%s: read %zu tokens at %.1f/s, wrote %u at %.1f/s\n", name_devices(e).text,
            e->prompt.count, prefill_rate(e, result), result.tokens, decode_rate(result));
    return profile(e, NULL);
}
