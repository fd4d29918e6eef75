#include "platform/path.h"

#include "platform/windows/system.h"

bool ghal_path_exists(const char *path) {
    wchar_t wide[GHAL_PATH_SIZE];
    return ghal_widen(path, wide) && GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
}

/* Windows resolves a chain of links only as a whole. */
bool ghal_path_follow_link(char path[GHAL_PATH_SIZE]) {
    (void)path;
    return false;
}
