#include "llama_cpp.h"

#include "child.h"

#include <inttypes.h>

enum { MOST_REPEATS = 3 }; /* of conversations, whose prompts take long */

static void add_prompts(child *c, const cli_list *list) {
    child_add(c, " -p %s", list->count ? "" : "0");
    for (uint32_t i = 0; i < list->count; i++)
        child_add(c, "%s%" PRIu64, i ? "," : "", list->values[i]);
}

static void add_variable(child *c, const char *name, const char *value) {
    char setting[4096];
    snprintf(setting, sizeof setting, "%s=%s", name, value);
    child_add_word(c, setting);
}

/* It neither warms up nor repeats, so each count is listed once for each run. */
static gpuhal_status time_conversations(child *c, const workload *work, uint32_t repeats,
                                        double *rates) {
    const cli_list *counts = &work->conversations;
    const size_t runs = 1 + (repeats < MOST_REPEATS ? repeats : MOST_REPEATS);
    uint64_t most = 0;
    for (uint32_t i = 0; i < counts->count; i++)
        most = counts->values[i] > most ? counts->values[i] : most;
    child_add(c, " --output-format jsonl -c %" PRIu64 " -npp %d -ntg %u -npl ",
              most * (CONVERSATION_PROMPT + work->decoded), CONVERSATION_PROMPT, work->decoded);
    for (size_t i = 0; i < counts->count * runs; i++)
        child_add(c, "%s%" PRIu64, i ? "," : "", counts->values[i / runs]);
    double all[CLI_MAX_LIST * (1 + MOST_REPEATS)];
    CLI_TRY(child_figures(c, "speed_tg", counts->count * runs, all));
    for (uint32_t i = 0; i < counts->count; i++)
        rates[i] = cli_median(all + i * runs + 1, runs - 1);
    return GPUHAL_OK;
}

gpuhal_status llama_time(const session *s, const llama_setup *setup, const workload *work,
                         double *rates) {
    const gpuhal_device_info *device = gpuhal_device_get_info(s->device);
    child c = {0};
    if (setup->plugin) {
        child_add(&c, "env");
        add_variable(&c, "GGML_BACKEND_PATH", setup->plugin);
        add_variable(&c, "GPUHAL_DEVICES", device->id);
    }
    if (work->conversations.count)
        child_add_neighbour(&c, setup->bench, "llama-batched-bench");
    else
        child_add_word(&c, setup->bench);
    child_add(&c, " %s -fa 1 -ctk %s -ctv %s -t %u -m",
              setup->plugin                       ? "-ngl 999 -dev GPUHAL0"
              : device->kind == GPUHAL_DEVICE_CPU ? "-ngl 0 -dev none"
                                                  : "-ngl 999",
              setup->cache, setup->cache,
              gpuhal_context_thread_count(gpuhal_device_context(s->device)));
    child_add_word(&c, setup->model);
    if (work->conversations.count)
        return time_conversations(&c, work, s->options.repeats, rates);
    add_prompts(&c, &work->prompts);
    child_add(&c, " -d %u -n %u -r %u -o json", work->depth, work->decoded, s->options.repeats);
    return child_figures(&c, "samples_ts", workload_rows(work), rates);
}
