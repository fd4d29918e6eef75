#include "platform/cache_files.h"

#include "platform/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* XDG has relative paths ignored. */
static const char *absolute_variable(const char *name) {
    const char *value = ghal_process_variable(name);
    return value && value[0] == '/' ? value : NULL;
}

const char *ghal_cache_root(const char **below) {
    const char *root = ghal_process_variable("GPUHAL_CACHE_DIR");
    *below = "";
    if (!root) {
        root = absolute_variable("XDG_CACHE_HOME");
        *below = "/gpuhal";
    }
    if (!root) {
        root = absolute_variable("HOME");
        *below = "/.cache/gpuhal";
    }
    return root;
}

/* The contents are code that will run, so only the user's own files count. */
bool ghal_cache_is_private(const struct stat *facts) {
    return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

int ghal_cache_open(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

int ghal_cache_create_draft(char *pattern) {
    return mkostemp(pattern, O_CLOEXEC);
}

bool ghal_cache_replace(const char *draft, const char *path) {
    return rename(draft, path) == 0;
}
