/* Reading /proc and /sys. Where they are absent, nothing is found.
 * `root` goes before every path: "" for this machine, or a folder that stands in for one. */
#ifndef GHAL_SYSTEM_FILES_H
#define GHAL_SYSTEM_FILES_H

#include <gpuhal/base.h>

enum { GHAL_SYSTEM_PATH_SIZE = 1024, GHAL_SYSTEM_TEXT_SIZE = 8192 };

/* Reads as much of folder/name as fits, and ends it with NUL. */
bool ghal_system_text(const char *folder, const char *name, char *text, size_t size);

/* The start of the next line, or the text's end. */
const char *ghal_system_next_line(const char *line);
/* What follows `key` and its separator at the start of a line, or NULL. */
const char *ghal_system_field(const char *text, const char *key);

/* The number that `text` starts with; GPUHAL_UNKNOWN for NULL, "max" or "-1". */
uint64_t ghal_system_parse(const char *text);
/* A field's number times `unit`, or `otherwise`. */
uint64_t ghal_system_amount(const char *text, const char *key, uint64_t unit, uint64_t otherwise);
/* ghal_system_parse for the text of folder/name. */
uint64_t ghal_system_number(const char *folder, const char *name);

#endif
