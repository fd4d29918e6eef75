/* The system's part in replacing a file: the new one is written beside it, then renamed. */
#ifndef CLI_REPLACEMENT_H
#define CLI_REPLACEMENT_H

#include <stdbool.h>
#include <stdio.h>

enum { CLI_PATH_SIZE = 4096 };

typedef struct cli_replacement {
    char target[CLI_PATH_SIZE];  /* where the path's symbolic links end */
    char partial[CLI_PATH_SIZE]; /* empty for a pipe, a device or a descriptor */
    bool has_old;
} cli_replacement;

/* Returns the stream to write, or NULL with errno set. `self` starts zeroed. */
FILE *cli_replacement_begin(const char *path, cli_replacement *self);

/* Closes the stream, and renames the new file or removes it. Returns zero or an errno. */
int cli_replacement_end(const cli_replacement *self, FILE *stream, bool is_whole);

#endif
