/* The loader's settings and figures, as the programs spell them. */
#ifndef CLI_LOADING_H
#define CLI_LOADING_H

#include <gpuhal/loader.h>

#include "common/json.h"

/* Choices for options, in the order of the library's enums. */
#define CLI_EXPANSIONS "file|f32|f16|bf16"
#define CLI_EXPANSION_PLACES "auto|host|device"
#define CLI_DIRECT_IO_MODES "auto|on|off"

const char *cli_expansion_name(gpuhal_expansion expansion);
/* NULL when nothing was expanded. */
const char *cli_expanded_on(const gpuhal_load_stats *stats);

/* Adds the figures of `stats` to an open object, but for `seconds`. */
void cli_write_load_stats(cli_json *json, const gpuhal_load_stats *stats);

#endif
