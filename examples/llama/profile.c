#include "profile.h"

static int by_name(const void *left, const void *right) {
    const gpuhal_timing *a = left, *b = right;
    int order = strcmp(a->op, b->op);
    return order != 0 ? order : strcmp(a->kernel, b->kernel);
}

static void print_sum(const char *title, gpuhal_timing sum, uint32_t calls, cli_json *json) {
    if (!json) {
        fprintf(stderr, "%-8s %-10s %-40s %5u calls %10.1f us\n", title, sum.op, sum.kernel, calls,
                sum.seconds * 1e6);
        return;
    }
    cli_json_begin_object(json, NULL);
    cli_json_string(json, "op", sum.op);
    cli_json_string(json, "kernel", sum.kernel);
    cli_json_unsigned(json, "calls", calls);
    cli_json_number(json, "seconds", sum.seconds);
    cli_json_end_object(json);
}

static void print_sums(const char *title, gpuhal_timing *timings, uint32_t count, cli_json *json) {
    qsort(timings, count, sizeof *timings, by_name);
    if (json)
        cli_json_begin_array(json, title);
    for (uint32_t first = 0, end; first < count; first = end) {
        gpuhal_timing sum = timings[first];
        for (end = first + 1; end < count && by_name(&sum, &timings[end]) == 0; end++)
            sum.seconds += timings[end].seconds;
        print_sum(title, sum, end - first, json);
    }
    if (json)
        cli_json_end_array(json);
}

/* `lists` has one for each stage, and ends with NULL. */
static gpuhal_status profile_lists(const char *title, const stage *stages,
                                   gpuhal_command_list *const *lists, cli_json *json) {
    uint32_t count = 0;
    for (int i = 0; lists[i]; i++)
        count += gpuhal_command_list_count(lists[i]);
    gpuhal_timing *timings = calloc(count + 1, sizeof *timings), *next = timings;
    gpuhal_status status = timings ? GPUHAL_OK : cli_out_of_memory();
    for (int i = 0; status == GPUHAL_OK && lists[i]; i++) {
        status = gpuhal_queue_profile(stages[i].queue, lists[i], next);
        next += gpuhal_command_list_count(lists[i]);
    }
    if (status == GPUHAL_OK)
        print_sums(title, timings, count, json);
    free(timings);
    return status;
}

static gpuhal_status profile_both(const generator *g, uint32_t prompt_length, uint32_t position,
                                  cli_json *json) {
    gpuhal_command_list *prefills[GPUHAL_MAX_PLAN_PARTS + 1] = {0};
    gpuhal_command_list *steps[GPUHAL_MAX_PLAN_PARTS + 1] = {0};
    for (const stage *s = g->first; s <= g->last; s++) {
        uint32_t batch = s->transformer.max_batch;
        CLI_TRY(stage_seek_batch(s, prompt_length - batch, batch));
        CLI_TRY(stage_seek(s, position));
        prefills[s - g->first] = s->whole_batch;
        steps[s - g->first] = s->step;
    }
    CLI_TRY(profile_lists("prefill", g->first, prefills, json));
    return profile_lists("decode", g->first, steps, json);
}

gpuhal_status profile_report(const generator *g, uint32_t prompt_length, uint32_t position,
                             cli_json *json) {
    if (json)
        cli_json_begin_object(json, "profile");
    gpuhal_status status = profile_both(g, prompt_length, position, json);
    if (json)
        cli_json_end_object(json);
    return status;
}
