#include "common/output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#define lstat stat
#endif

static gpuhal_status fail_to_write(const char *path, int error) {
    return gpuhal_fail(GPUHAL_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}

gpuhal_status cli_output_open(const char *path, cli_output *output) {
    *output = (cli_output){fopen(path, "wb"), path};
    return output->stream ? GPUHAL_OK : fail_to_write(path, errno);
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
    bool is_stdout = output->stream == stdout;
    if ((is_stdout ? fflush(stdout) : fclose(output->stream)) != 0 && !output->error)
        output->error = errno;
    if (status == GPUHAL_OK && output->error)
        status = fail_to_write(output->path, output->error);
    struct stat facts;
    if (status != GPUHAL_OK && !is_stdout && lstat(output->path, &facts) == 0 &&
        S_ISREG(facts.st_mode))
        remove(output->path);
    return status;
}
