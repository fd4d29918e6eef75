#include "common/failure.h"

#include "common/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

GPUHAL_PRINTF(2, 0) static void complain(const char *title, const char *format, va_list arguments) {
    char message[8192];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "%s: ", title);
    cli_print_text(stderr, message, strlen(message));
    fputc('\n', stderr);
}

int cli_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain("error", format, arguments);
    va_end(arguments);
    return CLI_FAILED;
}

int cli_report(gpuhal_status status) {
    return status == GPUHAL_OK ? CLI_DONE : cli_fail("%s", gpuhal_last_error());
}

gpuhal_status cli_tolerate_ledger(gpuhal_status status) {
    if (status != GPUHAL_ERROR_IO)
        return status;
    fprintf(stderr, "warning: %s\n", gpuhal_last_error());
    return GPUHAL_OK;
}

void cli_usage_error(const char *usage, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(usage, format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", usage);
    exit(CLI_USAGE);
}

int cli_finish(int status) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail("cannot write to standard output");
    return status;
}
