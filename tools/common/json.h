/* A streaming JSON writer whose output is valid whatever it is given:
 *
 *     cli_json json = {.stream = stdout};
 *     cli_json_begin_object(&json, NULL);
 *     cli_json_unsigned(&json, "bytes", 4096);
 *     cli_json_end_object(&json);
 *
 * `key` is NULL for the root, for an array's items, and after cli_json_key. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct cli_json {
    FILE *stream;
    uint32_t depth;
    bool needs_comma;
} cli_json;

void cli_json_begin_object(cli_json *json, const char *key);
void cli_json_end_object(cli_json *json); /* closing the root ends the line */
void cli_json_begin_array(cli_json *json, const char *key);
void cli_json_end_array(cli_json *json);

/* The next value's key, when it is not a C string. */
void cli_json_key(cli_json *json, const char *key, size_t size);

/* Each byte that is not well-formed UTF-8 becomes U+FFFD. A NULL `text` gives null. */
void cli_json_string(cli_json *json, const char *key, const char *text);
void cli_json_bytes(cli_json *json, const char *key, const char *text, size_t size);

void cli_json_null(cli_json *json, const char *key);
void cli_json_bool(cli_json *json, const char *key, bool value);
void cli_json_unsigned(cli_json *json, const char *key, uint64_t value);
void cli_json_figure(cli_json *json, const char *key, uint64_t value); /* UINT64_MAX is null */
void cli_json_signed(cli_json *json, const char *key, int64_t value);
void cli_json_unsigned_array(cli_json *json, const char *key, const uint64_t *values, size_t count);

/* Enough digits to read back the same double. JSON has no NaN or infinity: they become null. */
void cli_json_number(cli_json *json, const char *key, double value);

#endif
