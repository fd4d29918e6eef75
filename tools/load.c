/* gpuhal load */
#include "commands.h"
#include "common/cli.h"
#include "common/loading.h"
#include "common/progress.h"
#include "common/verify.h"

typedef struct request {
    gpuhal_load_desc desc;
    const char *device;
    bool verify;
    bool json;
} request;

static request parse(int argc, char **argv) {
    request asked = {.desc.struct_size = sizeof asked.desc};
    gpuhal_load_desc *desc = &asked.desc;
    int expansion = 0;
    int place = 0;
    int direct = 0;
    cli_mapping mapping = {0};
    const cli_option options[] = {
        CLI_FILE_OPTION(&desc->path),
        CLI_DEVICE_OPTION(&asked.device),
        {"--as", CLI_EXPANSIONS, "expand the weights to this type", .choice = &expansion},
        {"--expand", CLI_EXPANSION_PLACES, "where to expand them", .choice = &place},
        {"--threads", "N", "default: tuned", .number = &desc->thread_count},
        {"--queues", "N", "default: tuned", .number = &desc->queue_count},
        {"--chunk", "SIZE", "of one read; default: tuned", .may_be_small = true,
         .size = &desc->chunk_size},
        {"--ring", "SIZE", "of all staging memory; default: tuned", .may_be_small = true,
         .size = &desc->ring_size},
        {"--direct", CLI_DIRECT_IO_MODES, "bypass the page cache", .choice = &direct},
        CLI_MAPPING_OPTIONS(&mapping),
        {"--verify", NULL, "compare what is on the device with the file", .flag = &asked.verify},
        CLI_JSON_OPTION(&asked.json),
        {0},
    };
    cli_parse("gpuhal load", options, argc, argv);
    desc->expansion = (gpuhal_expansion)expansion;
    desc->expand_on = (gpuhal_expansion_place)place;
    desc->direct_io = (gpuhal_direct_io)direct;
    /* Nothing is computed with the weights, and --verify compares each with its own bytes. */
    desc->flags = cli_mapping_flags("gpuhal load", mapping) | GPUHAL_LOAD_NO_SCALES;
    return asked;
}

static double rate(const gpuhal_load_stats *stats) {
    return (double)stats->file_bytes * 1e-9 / stats->seconds;
}

static void write_json(const char *device, const gpuhal_load_stats *stats, bool verified) {
    cli_json json = {.stream = stdout};
    cli_json_begin_object(&json, NULL);
    cli_json_string(&json, "device", device);
    cli_json_number(&json, "seconds", stats->seconds);
    cli_json_number(&json, "gigabytes_per_second", rate(stats));
    cli_write_load_stats(&json, stats);
    cli_json_bool(&json, "verified", verified);
    cli_json_end_object(&json);
}

static void print_summary(const char *device, const gpuhal_load_stats *stats, bool verified) {
    printf("loaded %llu tensors, %s, to %s in %.3f s (%.1f GB/s)\n",
           (unsigned long long)stats->tensor_count, cli_format_size(stats->weight_bytes).text,
           device, stats->seconds, rate(stats));
    printf("threads: %u, queues: %u, host memory: %s", stats->thread_count, stats->queue_count,
           cli_format_size(stats->host_bytes).text);
    if (stats->mapped_bytes)
        printf(", mapped in place: %s", cli_format_size(stats->mapped_bytes).text);
    if (stats->direct_bytes)
        printf(", read directly: %s", cli_format_size(stats->direct_bytes).text);
    if (cli_expanded_on(stats))
        printf(", expanded on the %s", cli_expanded_on(stats));
    printf("\n");
    if (verified)
        printf("verified: every weight matches the file\n");
}

static gpuhal_status load(gpuhal_device *device, const request *asked, gpuhal_model **model) {
    cli_progress bar = cli_progress_begin();
    gpuhal_load_desc desc = asked->desc;
    desc.progress = bar.enabled ? cli_progress_update : NULL;
    desc.user = &bar;
    gpuhal_status status = gpuhal_model_load(device, &desc, model);
    cli_progress_end(&bar);
    CLI_TRY(status);
    if (asked->verify)
        CLI_TRY(cli_verify_model(*model, gpuhal_device_context(device)));
    gpuhal_load_stats stats = {.struct_size = sizeof stats};
    CLI_TRY(gpuhal_model_get_stats(*model, &stats));
    (asked->json ? write_json : print_summary)(gpuhal_device_get_info(device)->id, &stats,
                                               asked->verify);
    return GPUHAL_OK;
}

int command_load(int argc, char **argv) {
    request asked = parse(argc, argv);
    gpuhal_device *device = NULL;
    gpuhal_model *model = NULL;
    gpuhal_status status = cli_open_device(asked.device, 0, &device);
    if (status == GPUHAL_OK)
        status = load(device, &asked, &model);
    int exit_status = cli_report(status);
    gpuhal_model_release(model);
    gpuhal_device_release(device);
    /* Only an option out of range can be an invalid argument. */
    return status == GPUHAL_ERROR_INVALID_ARGUMENT && device ? CLI_USAGE : exit_status;
}
