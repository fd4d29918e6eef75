/* The loader's settings and figures, as the programs spell them. */
#ifndef CLI_LOADING_H
#define CLI_LOADING_H

#include <gpuhal/loader.h>

#include "common/json.h"

/* Choices for options, in the order of the library's enums. */
#define CLI_EXPANSIONS "file|f32|f16|bf16"
#define CLI_EXPANSION_PLACES "auto|host|device"
#define CLI_DIRECT_IO_MODES "auto|on|off"

typedef struct cli_mapping {
    bool map;
    bool no_map;
} cli_mapping;

/* Two entries for a cli_option table. */
#define CLI_MAPPING_OPTIONS(target)                                                           \
    {"--map", NULL, "let the CPU use the file in place; it must not change meanwhile",        \
     .flag = &(target)->map},                                                                 \
    {                                                                                         \
        "--no-map", NULL, "copy the weights, which is the default", .flag = &(target)->no_map \
    }

/* The load's flags. Both options together are wrong usage. */
uint32_t cli_mapping_flags(const char *usage, cli_mapping mapping);

const char *cli_expansion_name(gpuhal_expansion expansion);
/* NULL when nothing was expanded. */
const char *cli_expanded_on(const gpuhal_load_stats *stats);

/* Adds the figures of `stats` to an open object, but for `seconds`. */
void cli_write_load_stats(cli_json *json, const gpuhal_load_stats *stats);

#endif
