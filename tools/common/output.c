#include "common/output.h"

#include "common/same_file.h"

#include <errno.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static gpuhal_status fail_to_write(const char *path, int error) {
    return gpuhal_fail(GPUHAL_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}

gpuhal_status cli_output_check(const char *path, const gpuhal_gguf *model) {
    for (uint32_t shard = 0; path && gpuhal_gguf_shard_path(model, shard); shard++)
        if (cli_same_file(gpuhal_gguf_shard_path(model, shard), path))
            return gpuhal_fail(GPUHAL_ERROR_IO, "%s is the model itself, which would be lost",
                               path);
    return GPUHAL_OK;
}

gpuhal_status cli_output_open(const char *path, cli_output *output) {
    *output = (cli_output){.path = path};
    output->stream = cli_replacement_begin(path, &output->replacement);
    if (output->stream)
        return GPUHAL_OK;
    if (output->replacement.partial[0])
        return gpuhal_fail(GPUHAL_ERROR_IO, "cannot write %s: cannot make a file in its folder: %s",
                           path, strerror(errno));
    return fail_to_write(path, errno);
}

cli_output cli_output_to_stdout(void) {
#ifdef _WIN32
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    return (cli_output){stdout, "-"};
}

void cli_output_write(cli_output *output, const void *bytes, size_t size) {
    if (!output->error && fwrite(bytes, 1, size, output->stream) != size)
        output->error = errno ? errno : EIO;
    output->size += size;
}

gpuhal_status cli_output_close(cli_output *output, gpuhal_status status) {
    bool is_whole = status == GPUHAL_OK && !output->error;
    int error = output->stream == stdout
                    ? (fflush(stdout) == 0 ? 0 : errno)
                    : cli_replacement_end(&output->replacement, output->stream, is_whole);
    if (!output->error)
        output->error = error;
    return status == GPUHAL_OK && output->error ? fail_to_write(output->path, output->error)
                                                : status;
}
