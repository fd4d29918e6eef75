#include "common/json.h"

#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_quoted(FILE *stream, const char *text, size_t size) {
    fputc('"', stream);
    for (size_t at = 0; at < size;) {
        uint32_t code_point = 0;
        size_t length = cli_decode_utf8(text + at, size - at, &code_point);
        if (length == 0)
            fputs("\\ufffd", stream);
        else if (code_point == '\n')
            fputs("\\n", stream);
        else if (cli_is_control(code_point))
            fprintf(stream, "\\u%04x", (unsigned)code_point);
        else if (code_point == '"' || code_point == '\\')
            fprintf(stream, "\\%c", text[at]);
        else
            fwrite(text + at, 1, length, stream);
        at += length ? length : 1;
    }
    fputc('"', stream);
}

void cli_json_key(cli_json *json, const char *key, size_t size) {
    if (json->needs_comma)
        fputs(", ", json->stream);
    write_quoted(json->stream, key, size);
    fputs(": ", json->stream);
    json->needs_comma = false;
}

static void begin_value(cli_json *json, const char *key) {
    if (key)
        cli_json_key(json, key, strlen(key));
    if (json->needs_comma)
        fputs(", ", json->stream);
    json->needs_comma = true;
}

static void open_bracket(cli_json *json, const char *key, char bracket) {
    begin_value(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->needs_comma = false;
}

static void close_bracket(cli_json *json, char bracket) {
    fputc(bracket, json->stream);
    json->needs_comma = --json->depth > 0;
    if (json->depth == 0)
        fputc('\n', json->stream);
}

void cli_json_begin_object(cli_json *json, const char *key) {
    open_bracket(json, key, '{');
}

void cli_json_end_object(cli_json *json) {
    close_bracket(json, '}');
}

void cli_json_begin_array(cli_json *json, const char *key) {
    open_bracket(json, key, '[');
}

void cli_json_end_array(cli_json *json) {
    close_bracket(json, ']');
}

void cli_json_bytes(cli_json *json, const char *key, const char *text, size_t size) {
    begin_value(json, key);
    write_quoted(json->stream, text, size);
}

void cli_json_string(cli_json *json, const char *key, const char *text) {
    if (text)
        cli_json_bytes(json, key, text, strlen(text));
    else
        cli_json_null(json, key);
}

void cli_json_null(cli_json *json, const char *key) {
    begin_value(json, key);
    fputs("null", json->stream);
}

void cli_json_bool(cli_json *json, const char *key, bool value) {
    begin_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}

void cli_json_unsigned(cli_json *json, const char *key, uint64_t value) {
    begin_value(json, key);
    fprintf(json->stream, "%" PRIu64, value);
}

void cli_json_figure(cli_json *json, const char *key, uint64_t value) {
    if (value == UINT64_MAX)
        cli_json_null(json, key);
    else
        cli_json_unsigned(json, key, value);
}

void cli_json_signed(cli_json *json, const char *key, int64_t value) {
    begin_value(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void cli_json_unsigned_array(cli_json *json, const char *key, const uint64_t *values,
                             size_t count) {
    cli_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        cli_json_unsigned(json, NULL, values[i]);
    cli_json_end_array(json);
}

void cli_json_number(cli_json *json, const char *key, double value) {
    if (!isfinite(value)) {
        cli_json_null(json, key);
        return;
    }
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    begin_value(json, key);
    fputs(digits, json->stream);
}
