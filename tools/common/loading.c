#include "common/loading.h"

#include "common/failure.h"

uint32_t cli_mapping_flags(const char *usage, cli_mapping mapping) {
    if (mapping.map && mapping.no_map)
        cli_usage_error(usage, "give --map or --no-map, not both");
    return mapping.map ? GPUHAL_LOAD_MAP : mapping.no_map ? GPUHAL_LOAD_NO_MAP : 0;
}

const char *cli_expansion_name(gpuhal_expansion expansion) {
    static const char *const names[] = {"file", "f32", "f16", "bf16"};
    return names[expansion];
}

const char *cli_expanded_on(const gpuhal_load_stats *stats) {
    return stats->expanded_on == GPUHAL_EXPAND_ON_HOST     ? "host"
           : stats->expanded_on == GPUHAL_EXPAND_ON_DEVICE ? "device"
                                                           : NULL;
}

void cli_write_load_stats(cli_json *json, const gpuhal_load_stats *stats) {
    cli_json_unsigned(json, "bytes", stats->weight_bytes);
    cli_json_unsigned(json, "tensors", stats->tensor_count);
    cli_json_unsigned(json, "file_bytes", stats->file_bytes);
    cli_json_unsigned(json, "device_bytes", stats->device_bytes);
    cli_json_unsigned(json, "mapped_bytes", stats->mapped_bytes);
    cli_json_unsigned(json, "direct_bytes", stats->direct_bytes);
    cli_json_unsigned(json, "scratch_bytes", stats->scratch_bytes);
    cli_json_unsigned(json, "host_bytes", stats->host_bytes);
    cli_json_unsigned(json, "threads", stats->thread_count);
    cli_json_unsigned(json, "queues", stats->queue_count);
    cli_json_unsigned(json, "chunk_size", stats->chunk_size);
    cli_json_unsigned(json, "ring_size", stats->ring_size);
    cli_json_string(json, "expanded_on", cli_expanded_on(stats));
    cli_json_number(json, "setup_seconds", stats->setup_seconds);
    cli_json_number(json, "busy_fraction", stats->busy_fraction);
}
