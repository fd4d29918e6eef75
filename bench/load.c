/* gpuhal-bench load: times whole calls of gpuhal_model_load, from opening the file to having freed
 * the ring, for every combination of the values given. */
#include "bench.h"
#include "common/loading.h"
#include "common/verify.h"
#include "load_ceilings.h"
#include "page_cache.h"

#include <unistd.h>

enum { EXPANSION, PLACE, DIRECT, THREADS, QUEUES, CHUNK, RING, KNOB_COUNT };
enum { MAX_RUNS = 99 };

typedef struct session {
    const char *path;
    const char *device_id;
    cli_list knobs[KNOB_COUNT];
    uint32_t runs;
    bool cold;
    uint32_t flags;
    bool json;

    gpuhal_device *device;
    gpuhal_gguf *file;
    double copy_rate;
    double disk_rate;
    cli_json out;
} session;

typedef struct result {
    gpuhal_load_stats stats; /* of the last run, but for the medians of its times */
    double seconds;
    uint64_t resident_before;
    uint64_t resident_peak;
    uint64_t next_sample; /* the progress at which to look at the resident size again */
} result;

static void parse(int argc, char **argv, session *self) {
    cli_list *knobs = self->knobs;
    cli_mapping mapping = {0};
    for (int i = 0; i < KNOB_COUNT; i++)
        knobs[i].count = 1;
    const cli_option options[] = {
        {"FILE", NULL, "a GGUF file", .required = true, .text = &self->path},
        CLI_DEVICE_OPTION(&self->device_id),
        {"--as", CLI_EXPANSIONS, "types to expand to", .choices = &knobs[EXPANSION]},
        {"--expand", CLI_EXPANSION_PLACES, "where to expand", .choices = &knobs[PLACE]},
        {"--direct", CLI_DIRECT_IO_MODES, "bypass the page cache", .choices = &knobs[DIRECT]},
        {"--threads", "N", "0, the default, tunes itself", .numbers = &knobs[THREADS]},
        {"--queues", "N", "the same", .numbers = &knobs[QUEUES]},
        {"--chunk", "SIZE", "the same", .may_be_small = true, .sizes = &knobs[CHUNK]},
        {"--ring", "SIZE", "the same", .may_be_small = true, .sizes = &knobs[RING]},
        CLI_MAPPING_OPTIONS(&mapping),
        {"--cold", NULL, "drop the file from the page cache before each run", .flag = &self->cold},
        {"--runs", "N", "timed runs of each; default: 5, or 1 when cold", .number = &self->runs},
        CLI_JSON_OPTION(&self->json),
        {0},
    };
    cli_parse("gpuhal-bench load", options, argc, argv);
    self->flags = cli_mapping_flags("gpuhal-bench load", mapping) | GPUHAL_LOAD_NO_SCALES;
    if (self->runs > MAX_RUNS)
        cli_usage_error("gpuhal-bench load", "--runs is at most %d", MAX_RUNS);
    if (self->runs == 0)
        self->runs = self->cold ? 1 : 5;
}

/* Zero where the system does not tell. */
static uint64_t resident_bytes(void) {
    unsigned long long pages = 0;
    FILE *stream = fopen("/proc/self/statm", "r");
    if (!stream)
        return 0;
    if (fscanf(stream, "%*u %llu", &pages) != 1)
        pages = 0;
    fclose(stream);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool sample_memory(void *user, uint64_t done, uint64_t total) {
    result *found = user;
    if (done >= found->next_sample || done == total) {
        uint64_t resident = resident_bytes();
        found->resident_peak = resident > found->resident_peak ? resident : found->resident_peak;
        found->next_sample = done + total / 64;
    }
    return true;
}

static gpuhal_status wipe_weight(gpuhal_queue *queue, const gpuhal_weight_info *info) {
    for (uint32_t i = 0; i < info->segment_count; i++) {
        const gpuhal_segment *segment = &info->segments[i];
        CLI_TRY(gpuhal_queue_fill(queue, segment->buffer, segment->offset, 0xa5a5a5a5,
                                  segment->row_count * info->row_size / 4 * 4));
    }
    return GPUHAL_OK;
}

/* The next load may be given the same memory, and must not pass the check on what this one left. */
static gpuhal_status wipe(gpuhal_device *device, gpuhal_model *model) {
    gpuhal_load_stats stats = {.struct_size = sizeof stats};
    CLI_TRY(gpuhal_model_get_stats(model, &stats));
    if (stats.mapped_bytes > 0)
        return GPUHAL_OK;
    gpuhal_queue *queue = NULL;
    gpuhal_status status = gpuhal_queue_create(device, NULL, &queue);
    for (size_t i = 0; status == GPUHAL_OK && i < stats.tensor_count; i++) {
        gpuhal_weight *weight = NULL;
        status = gpuhal_model_weight_at(model, i, &weight);
        if (status == GPUHAL_OK)
            status = wipe_weight(queue, gpuhal_weight_get_info(weight));
    }
    gpuhal_queue_release(queue);
    return status;
}

/* It brings the file into the cache too, and is where memory is watched, outside any timing. */
static gpuhal_status warm_up(const session *self, gpuhal_load_desc desc, result *found) {
    desc.progress = sample_memory;
    desc.user = found;
    if (!self->cold && desc.direct_io == GPUHAL_DIRECT_IO_AUTO)
        desc.direct_io = GPUHAL_DIRECT_IO_OFF;
    found->resident_peak = found->resident_before = resident_bytes();
    gpuhal_model *model = NULL;
    CLI_TRY(gpuhal_model_load(self->device, &desc, &model));
    gpuhal_status status = wipe(self->device, model);
    gpuhal_model_release(model);
    return status;
}

static gpuhal_status run_once(const session *self, const gpuhal_load_desc *desc, bool is_last,
                              double *seconds, gpuhal_load_stats *stats) {
    if (self->cold)
        CLI_TRY(bench_evict(self->file));
    gpuhal_model *model = NULL;
    double start = cli_now();
    CLI_TRY(gpuhal_model_load(self->device, desc, &model));
    *seconds = cli_now() - start;
    gpuhal_status status = gpuhal_model_get_stats(model, stats);
    if (status == GPUHAL_OK)
        status = is_last ? cli_verify_model(model, gpuhal_device_context(self->device))
                         : wipe(self->device, model);
    gpuhal_model_release(model);
    return status;
}

static gpuhal_status measure(const session *self, const gpuhal_load_desc *desc, result *found) {
    double seconds[MAX_RUNS];
    double arrival[MAX_RUNS];
    double setup[MAX_RUNS];
    double busy[MAX_RUNS];
    gpuhal_load_stats *stats = &found->stats;
    CLI_TRY(warm_up(self, *desc, found));
    for (uint32_t i = 0; i < self->runs; i++) {
        CLI_TRY(run_once(self, desc, i + 1 == self->runs, &seconds[i], stats));
        arrival[i] = stats->seconds;
        setup[i] = stats->setup_seconds;
        busy[i] = stats->busy_fraction;
    }
    found->seconds = cli_median(seconds, self->runs);
    stats->seconds = cli_median(arrival, self->runs);
    stats->setup_seconds = cli_median(setup, self->runs);
    stats->busy_fraction = cli_median(busy, self->runs);
    return GPUHAL_OK;
}

/* Of the bytes that the ceiling bounds: those read from the disk, or those that cross the link. */
static double rate_of(const session *self, const result *found) {
    bool sends_expanded = !self->cold && found->stats.expanded_on == GPUHAL_EXPAND_ON_HOST;
    return (double)(sends_expanded ? found->stats.weight_bytes : found->stats.file_bytes) /
           found->seconds;
}

static bool is_mapped(const gpuhal_load_stats *stats) {
    return stats->mapped_bytes > stats->weight_bytes / 2;
}

/* Zero if none applies: mapped weights are not copied. */
static double ceiling_of(const session *self, const result *found) {
    return self->cold ? self->disk_rate : is_mapped(&found->stats) ? 0 : self->copy_rate;
}

static void write_result(session *self, const gpuhal_load_desc *desc, const result *found) {
    cli_json *json = &self->out;
    cli_json_begin_object(json, NULL);
    cli_json_string(json, "as", cli_expansion_name(desc->expansion));
    cli_json_number(json, "seconds", found->seconds);
    cli_json_number(json, "seconds_to_last_byte", found->stats.seconds);
    cli_json_number(json, "gigabytes_per_second", rate_of(self, found) * 1e-9);
    if (ceiling_of(self, found) > 0)
        cli_json_number(json, "fraction_of_ceiling",
                        rate_of(self, found) / ceiling_of(self, found));
    cli_write_load_stats(json, &found->stats);
    cli_json_unsigned(json, "resident_bytes_before", found->resident_before);
    cli_json_unsigned(json, "resident_bytes_peak", found->resident_peak);
    cli_json_bool(json, "verified", true);
    cli_json_end_object(json);
}

static void print_result(const session *self, const gpuhal_load_desc *desc, const result *found) {
    const gpuhal_load_stats *stats = &found->stats;
    char share[16] = "-";
    if (ceiling_of(self, found) > 0)
        snprintf(share, sizeof share, "%.0f%%",
                 100 * rate_of(self, found) / ceiling_of(self, found));
    printf("%-4s %-6s %-6s %7u %6u %9s %9s %8.4f %9.4f %7.4f %6.1f %7s %4.0f%% %9s %9s\n",
           cli_expansion_name(desc->expansion), stats->expanded_on ? cli_expanded_on(stats) : "-",
           is_mapped(stats)      ? "map"
           : stats->direct_bytes ? "direct"
                                 : "cache",
           stats->thread_count, stats->queue_count, cli_format_size(stats->chunk_size).text,
           cli_format_size(stats->ring_size).text, found->seconds, stats->seconds,
           stats->setup_seconds, rate_of(self, found) * 1e-9, share, 100 * stats->busy_fraction,
           cli_format_size(found->resident_peak).text,
           cli_format_size(found->resident_peak - found->resident_before).text);
    fflush(stdout);
}

static void begin_report(session *self) {
    const gpuhal_device_info *info = gpuhal_device_get_info(self->device);
    if (self->json) {
        cli_json *json = &self->out;
        cli_json_begin_object(json, NULL);
        cli_json_string(json, "device", info->id);
        cli_json_string(json, "device_name", info->name);
        cli_json_string(json, "file", self->path);
        cli_json_bool(json, "cold", self->cold);
        cli_json_unsigned(json, "runs", self->runs);
        cli_json_number(json, "copy_gigabytes_per_second", self->copy_rate * 1e-9);
        if (self->disk_rate > 0)
            cli_json_number(json, "disk_gigabytes_per_second", self->disk_rate * 1e-9);
        cli_json_begin_array(json, "results");
        return;
    }
    printf("load of %s to %s (%s), %s; median of %u, the last verified\n",
           cli_format_size(gpuhal_gguf_get_info(self->file)->file_size).text, info->id, info->name,
           self->cold ? "cold" : "warm", self->runs);
    printf("ceiling: %s copy %.1f GB/s",
           info->features & GPUHAL_FEATURE_PINNED_MEMORY ? "pinned" : "staging",
           self->copy_rate * 1e-9);
    if (self->disk_rate > 0)
        printf(", direct read %.2f GB/s", self->disk_rate * 1e-9);
    printf("\n%-4s %-6s %-6s %7s %6s %9s %9s %8s %9s %7s %6s %7s %5s %9s %9s\n", "as", "on",
           "reads", "threads", "queues", "chunk", "ring", "seconds", "last byte", "setup", "GB/s",
           "ceiling", "busy", "resident", "growth");
}

static gpuhal_load_desc describe(const session *self, const uint32_t *at) {
    uint64_t values[KNOB_COUNT];
    for (int i = 0; i < KNOB_COUNT; i++)
        values[i] = self->knobs[i].values[at[i]];
    return *GPUHAL_DESC(gpuhal_load_desc, .path = self->path, .flags = self->flags,
                        .expansion = (gpuhal_expansion)values[EXPANSION],
                        .expand_on = (gpuhal_expansion_place)values[PLACE],
                        .direct_io = (gpuhal_direct_io)values[DIRECT],
                        .thread_count = (uint32_t)values[THREADS],
                        .queue_count = (uint32_t)values[QUEUES], .chunk_size = values[CHUNK],
                        .ring_size = values[RING]);
}

/* Counts through the combinations; false after the last. */
static bool advance(const session *self, uint32_t *at) {
    for (int i = KNOB_COUNT - 1; i >= 0; i--) {
        if (++at[i] < self->knobs[i].count)
            return true;
        at[i] = 0;
    }
    return false;
}

static gpuhal_status sweep(session *self) {
    uint32_t at[KNOB_COUNT] = {0};
    do {
        gpuhal_load_desc desc = describe(self, at);
        if (desc.expansion == GPUHAL_EXPAND_NONE && at[PLACE] > 0)
            continue;
        result found = {.stats.struct_size = sizeof found.stats};
        CLI_TRY(measure(self, &desc, &found));
        if (self->json)
            write_result(self, &desc, &found);
        else
            print_result(self, &desc, &found);
    } while (advance(self, at));
    return GPUHAL_OK;
}

static gpuhal_status run(session *self) {
    CLI_TRY(gpuhal_gguf_open(self->path, &self->file));
    CLI_TRY(cli_open_device(self->device_id, 0, &self->device));
    CLI_TRY(bench_copy_ceiling(self->device, gpuhal_gguf_get_info(self->file)->file_size,
                               &self->copy_rate));
    if (self->cold)
        CLI_TRY(bench_disk_ceiling(self->file, &self->disk_rate));
    begin_report(self);
    gpuhal_status status = sweep(self);
    if (self->json) {
        cli_json_end_array(&self->out);
        cli_json_end_object(&self->out);
    }
    return status;
}

int bench_load(int argc, char **argv) {
    session self = {.out.stream = stdout};
    parse(argc, argv, &self);
    int exit_status = cli_report(run(&self));
    gpuhal_device_release(self.device);
    gpuhal_gguf_release(self.file);
    return exit_status;
}
