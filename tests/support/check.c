#include "support/check.h"

#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void leave_the_users_cache_and_ledger_alone(void) {
    setenv("XDG_CACHE_HOME", TEST_CACHE, 1);
    unsetenv("GPUHAL_CACHE_DIR");
    setenv("GPUHAL_LEDGER_DIR", "", 1);
    unsetenv(GPUHAL_INHERIT_VARIABLE);
}

void check_status(gpuhal_status found, gpuhal_status expected, const char *words, const char *call,
                  const char *file, int line) {
    if (found == expected && strstr(gpuhal_last_error(), words))
        return;
    print_error("%s\n  expected: %s \"%s\"\n  found:    %s \"%s\"\n", call,
                gpuhal_status_name(expected), words, gpuhal_status_name(found),
                found == GPUHAL_OK ? "" : gpuhal_last_error());
    _fail(file, line);
}
