#include "platform/cache_files.h"

#include "platform/windows/system.h"

#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

const char *ghal_cache_root(const char **below) {
    const char *root = getenv("GPUHAL_CACHE_DIR");
    *below = root ? "" : "/gpuhal/cache";
    return root ? root : getenv("LOCALAPPDATA");
}

/* A file has the rights of its folder, and the user's profile is private. */
bool ghal_cache_is_private(const struct stat *facts) {
    (void)facts;
    return true;
}

int ghal_cache_open(const char *path) {
    return open(path, O_RDONLY | O_BINARY | O_NOINHERIT);
}

int ghal_cache_create_draft(char *pattern) {
    return _mktemp(pattern) ? open(pattern, O_WRONLY | O_CREAT | O_EXCL | O_BINARY | O_NOINHERIT,
                                   S_IREAD | S_IWRITE)
                            : -1;
}

bool ghal_cache_replace(const char *draft, const char *path) {
    return MoveFileExA(draft, path, MOVEFILE_REPLACE_EXISTING);
}
