/* A file that is written whole or not left behind. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <gpuhal/base.h>

#include <stdio.h>

typedef struct cli_output {
    FILE *stream;
    const char *path;
    uint64_t size; /* so far */
    int error;     /* the first failed write's errno */
} cli_output;

/* `path` outlives the output. */
gpuhal_status cli_output_open(const char *path, cli_output *output);
cli_output cli_output_to_stdout(void);

/* Does nothing after a failed write. */
void cli_output_write(cli_output *output, const void *bytes, size_t size);

/* Returns `status`, or else a write's failure. Either removes an unfinished regular file. */
gpuhal_status cli_output_close(cli_output *output, gpuhal_status status);

#endif
