/* gpuhal selftest */
#include "commands.h"
#include "common/cli.h"
#include "selftest/run.h"

#include <string.h>

static const char *const outcome_names[] = {"passed", "failed", "skipped"};

typedef struct report {
    cli_json *json; /* or NULL for text */
    uint32_t counts[CLI_COUNT(outcome_names)];
} report;

/* The text leaves out what is empty. */
static void write_fact(const report *out, const char *key, const char *text) {
    if (out->json) {
        cli_json_string(out->json, key, text);
    } else if (*text) {
        printf("%-14s", key);
        cli_print_text(stdout, text, strlen(text));
        printf("\n");
    }
}

static void write_figure(const report *out, const char *key, uint32_t value) {
    if (out->json)
        cli_json_unsigned(out->json, key, value);
    else
        printf("%-14s%u\n", key, value);
}

static void write_heading(const report *out, const gpuhal_device_info *info) {
    write_fact(out, "version", gpuhal_version());
    write_fact(out, "device", info->id);
    write_fact(out, "name", info->name);
    write_fact(out, "vendor", info->vendor);
    write_fact(out, "architecture", info->architecture);
    write_figure(out, "compute_major", info->compute_major);
    write_figure(out, "compute_minor", info->compute_minor);
    write_figure(out, "subgroup_size", info->subgroup_size);
    write_fact(out, "note", info->note);
}

static void write_result(void *user, const selftest_result *result) {
    report *out = user;
    out->counts[result->outcome]++;
    if (out->json) {
        cli_json_begin_object(out->json, NULL);
        cli_json_string(out->json, "name", result->name);
        cli_json_string(out->json, "outcome", outcome_names[result->outcome]);
        cli_json_number(out->json, "error", result->error);
        cli_json_string(out->json, "message", result->message);
        cli_json_end_object(out->json);
        return;
    }
    printf("%-14s%-9s", result->name, outcome_names[result->outcome]);
    if (result->outcome == SELFTEST_PASSED)
        printf("error %.1e", result->error);
    cli_print_text(stdout, result->message, strlen(result->message));
    printf("\n");
    fflush(stdout); /* so that a driver's crash shows how far it got */
}

/* Without these lines, a GPU that failed its known answers would leave a clean report of the CPU.
 */
static void write_passed_over(const report *out, const gpuhal_device_list *list) {
    if (out->json)
        cli_json_begin_array(out->json, "passed_over");
    for (uint32_t i = 0; list && i < gpuhal_device_list_count(list); i++) {
        const gpuhal_device_info *info = gpuhal_device_list_at(list, i);
        if (info->usable)
            continue;
        char line[sizeof info->id + sizeof info->note + 2];
        snprintf(line, sizeof line, "%s: %s", info->id, info->note);
        write_fact(out, out->json ? NULL : "passed_over", line);
    }
    if (out->json)
        cli_json_end_array(out->json);
}

/* A device that was opened, or one that is listed and could not be. */
typedef struct subject {
    gpuhal_device *device;
    const gpuhal_device_info *info;
    char failure[1024];
    gpuhal_device_list *list; /* of all devices if none was named, or else of its backend's */
} subject;

static const gpuhal_device_info *find_listed(gpuhal_context *context, const char *id,
                                             gpuhal_device_list **list) {
    char backend[32];
    const char *number = id + strcspn(id, ":");
    snprintf(backend, sizeof backend, "%.*s", (int)(number - id), id);
    if (gpuhal_device_list_create(context, backend, GPUHAL_DEVICE_LIST_ALL, list) != GPUHAL_OK)
        return NULL;
    const gpuhal_device_info *info;
    for (uint32_t i = 0; (info = gpuhal_device_list_at(*list, i)); i++)
        if (!*number || strcmp(info->id + strlen(info->backend), number) == 0)
            break;
    return info;
}

static gpuhal_status find_subject(gpuhal_context *context, const char *id, subject *found) {
    gpuhal_status status = gpuhal_device_open(context, id, &found->device);
    if (status == GPUHAL_OK) {
        found->info = gpuhal_device_get_info(found->device);
        return id ? GPUHAL_OK
                  : gpuhal_device_list_create(context, NULL, GPUHAL_DEVICE_LIST_ALL, &found->list);
    }
    snprintf(found->failure, sizeof found->failure, "%s", gpuhal_last_error());
    found->info = id ? find_listed(context, id, &found->list) : NULL;
    return found->info ? GPUHAL_OK : gpuhal_fail(status, "%s", found->failure);
}

static void write_report(report *out, const subject *tested) {
    if (out->json)
        cli_json_begin_object(out->json, NULL);
    write_heading(out, tested->info);
    write_passed_over(out, tested->device ? tested->list : NULL);
    if (out->json)
        cli_json_begin_array(out->json, "checks");
    else
        printf("\n");
    fflush(stdout);
    if (tested->device)
        selftest_run(tested->device, write_result, out);
    else
        write_result(out, &(selftest_result){"open", SELFTEST_FAILED, 0, tested->failure});
    if (!out->json) {
        printf("\n%u passed, %u failed, %u skipped\n", out->counts[SELFTEST_PASSED],
               out->counts[SELFTEST_FAILED], out->counts[SELFTEST_SKIPPED]);
        return;
    }
    cli_json_end_array(out->json);
    for (size_t i = 0; i < CLI_COUNT(outcome_names); i++)
        write_figure(out, outcome_names[i], out->counts[i]);
    cli_json_end_object(out->json);
}

int command_selftest(int argc, char **argv) {
    const char *id = NULL;
    bool json = false;
    const cli_option options[] = {CLI_DEVICE_OPTION(&id), CLI_JSON_OPTION(&json), {0}};
    cli_parse("gpuhal selftest", options, argc, argv);

    gpuhal_context *context = NULL;
    subject tested = {0};
    cli_json writer = {.stream = stdout};
    report out = {.json = json ? &writer : NULL};
    gpuhal_status status = cli_create_context(0, &context);
    if (status == GPUHAL_OK)
        status = find_subject(context, id, &tested);
    if (tested.info && status == GPUHAL_OK)
        write_report(&out, &tested);
    gpuhal_device_list_release(tested.list);
    gpuhal_device_release(tested.device);
    gpuhal_context_release(context);
    if (status != GPUHAL_OK)
        return cli_report(status);
    if (!tested.device)
        return cli_fail("%s", tested.failure);
    uint32_t failed = out.counts[SELFTEST_FAILED];
    return failed ? cli_fail("%u of the checks failed", failed) : CLI_DONE;
}
