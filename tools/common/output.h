/* A program's output file. It takes its name only when it is whole, so a failed write loses nothing
 * and a reader of the old file is unharmed. Pipes and devices are written as they are. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <gpuhal/gguf.h>

#include "common/replacement.h"

typedef struct cli_output {
    FILE *stream;
    const char *path;
    uint64_t size; /* so far */
    int error;     /* the first failed write's errno */
    cli_replacement replacement;
} cli_output;

/* Fails if `path`, which may be NULL, leads to any shard of the model. A program that has a model
 * calls this for each output, before its work. */
gpuhal_status cli_output_check(const char *path, const gpuhal_gguf *model);

/* One at a time. `path` outlives the output. */
gpuhal_status cli_output_open(const char *path, cli_output *output);
cli_output cli_output_to_stdout(void);

/* Does nothing after a failed write. */
void cli_output_write(cli_output *output, const void *bytes, size_t size);

/* Returns `status`, or else a write's failure. After either, the old file is as it was. */
gpuhal_status cli_output_close(cli_output *output, gpuhal_status status);

#endif
