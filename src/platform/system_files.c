#include "platform/system_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef _WIN32
#define O_CLOEXEC O_NOINHERIT
#endif

bool ghal_system_text(const char *folder, const char *name, char *text, size_t size) {
    char path[GHAL_SYSTEM_PATH_SIZE];
    text[0] = '\0';
#ifdef _WIN32
    if (!folder[0]) /* any user can make a \proc there */
        return false;
#endif
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    size_t length = 0;
    while (length + 1 < size) {
        ssize_t got = read(file, text + length, size - 1 - length);
        if (got > 0)
            length += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    close(file);
    text[length] = '\0';
    return length > 0;
}

const char *ghal_system_next_line(const char *line) {
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

const char *ghal_system_field(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *line = text; *line; line = ghal_system_next_line(line)) {
        size_t gap = strncmp(line, key, length) == 0 ? strspn(line + length, " \t:") : 0;
        if (gap)
            return line + length + gap;
    }
    return NULL;
}

uint64_t ghal_system_parse(const char *text) {
    return text && *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : GPUHAL_UNKNOWN;
}

uint64_t ghal_system_number(const char *folder, const char *name) {
    char text[32];
    ghal_system_text(folder, name, text, sizeof text);
    return ghal_system_parse(text);
}

uint64_t ghal_system_amount(const char *text, const char *key, uint64_t unit, uint64_t otherwise) {
    uint64_t value = ghal_system_parse(ghal_system_field(text, key));
    return value == GPUHAL_UNKNOWN ? otherwise : value * unit;
}
