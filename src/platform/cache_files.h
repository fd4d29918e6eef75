/* Where the disk cache's files are, and how each system keeps them private. */
#ifndef GHAL_CACHE_FILES_H
#define GHAL_CACHE_FILES_H

#include <stdbool.h>
#include <sys/stat.h>

/* The cache's folder is the result followed by *below. NULL or empty if there is none. */
const char *ghal_cache_root(const char **below);
bool ghal_cache_is_private(const struct stat *facts);

/* Each gives a descriptor, or -1. A draft's name replaces the Xs that end `pattern`. */
int ghal_cache_open(const char *path);
int ghal_cache_create_draft(char *pattern);
/* In one step. */
bool ghal_cache_replace(const char *draft, const char *path);

#endif
