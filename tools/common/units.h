/* Numbers and sizes, as people write them. */
#ifndef CLI_UNITS_H
#define CLI_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* Decimal digits and nothing else. */
bool cli_parse_number(const char *text, uint64_t *value);

/* Bytes, or a number with a unit in either case: K to T, Ki to Ti and KiB to TiB count by 1024, and
 * KB to TB by 1000. */
bool cli_parse_size(const char *text, uint64_t *bytes);

/* The same without the units that end in B: "128k" is 131072. */
bool cli_parse_count(const char *text, uint64_t *count);

typedef struct cli_size_text {
    char text[24];
} cli_size_text;

/* printf("%s", cli_format_size(bytes).text) gives "4.58 GiB", or "unknown" for GPUHAL_UNKNOWN. */
cli_size_text cli_format_size(uint64_t bytes);

#endif
