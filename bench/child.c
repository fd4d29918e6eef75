#include "child.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define QUOTE "\""
#define QUOTED_QUOTE "\"\""
#else
#define QUOTE "'"
#define QUOTED_QUOTE "'\\''"
#endif

/* The figures come before the lists of tokens, which may be far longer. */
enum { KEPT_OUTPUT = 1 << 16 };

void child_add(child *c, const char *format, ...) {
    if (c->length >= sizeof c->command)
        return;
    va_list values;
    va_start(values, format);
    c->length +=
        (size_t)vsnprintf(c->command + c->length, sizeof c->command - c->length, format, values);
    va_end(values);
}

void child_add_word(child *c, const char *word) {
    child_add(c, "%s" QUOTE, c->length ? " " : "");
    for (; *word; word++) {
        if (*word == *QUOTE)
            child_add(c, QUOTED_QUOTE);
        else
            child_add(c, "%c", *word);
    }
    child_add(c, QUOTE);
}

void child_add_neighbour(child *c, const char *program, const char *name) {
    char path[4096];
    const char *slash = strrchr(program, '/');
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - program) : 0, program, name);
    child_add_word(c, path);
}

static gpuhal_status capture(const child *c, char *output, size_t size) {
    if (c->length >= sizeof c->command)
        return gpuhal_fail(GPUHAL_ERROR_LIMIT, "the paths are too long for a command line");
    FILE *stream = popen(c->command, "r"); // NOLINT(cert-env33-c): every word is quoted
    if (!stream)
        return gpuhal_fail(GPUHAL_ERROR_IO, "cannot run %s: %s", c->command, strerror(errno));
    output[fread(output, 1, size - 1, stream)] = '\0';
    while (getc(stream) != EOF)
        continue;
    return pclose(stream) == 0 ? GPUHAL_OK : gpuhal_fail(GPUHAL_ERROR_IO, "%s failed", c->command);
}

/* Of the next numbers under the label, which it moves past. False if there are none. */
static bool read_median(char **at, const char *label, double *median) {
    double figures[CHILD_MAX_FIGURES];
    size_t count = 0;
    char *end = strstr(*at, label);
    if (!end)
        return false;
    for (*at = end + strlen(label); count < CHILD_MAX_FIGURES; count++) {
        *at += strspn(*at, " \n[,");
        figures[count] = strtod(*at, &end);
        if (end == *at)
            break;
        *at += end - *at;
    }
    if (count)
        *median = cli_median(figures, count);
    return count;
}

gpuhal_status child_figures(const child *c, const char *key, size_t count, double *figures) {
    char output[KEPT_OUTPUT];
    CLI_TRY(capture(c, output, sizeof output));
    char label[64];
    snprintf(label, sizeof label, "\"%s\":", key);
    char *at = output;
    for (size_t i = 0; i < count; i++)
        if (!read_median(&at, label, &figures[i]))
            return gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "%s printed no %s", c->command, key);
    return GPUHAL_OK;
}
