/* Compiled programs kept between runs. They live in $GPUHAL_CACHE_DIR, or else in gpuhal/ under
 * $XDG_CACHE_HOME or ~/.cache; an empty GPUHAL_CACHE_DIR turns the cache off.
 *
 * Nothing here fails or sets a message: an entry that is damaged, stale or writable by another
 * user is a miss, and one that cannot be written is dropped. Threads and processes may race. */
#ifndef GHAL_DISK_CACHE_H
#define GHAL_DISK_CACHE_H

#include <gpuhal/base.h>

typedef struct ghal_cache_key {
    const char *kind;  /* starts the file's name: the backend's */
    const void *bytes; /* all that the contents depend on: device, driver, source, options */
    size_t size;
} ghal_cache_key;

/* The size of the entry's contents, or zero for a miss. */
size_t ghal_disk_cache_size(const ghal_cache_key *key);
/* False, with `contents` undefined, unless the entry is intact and of that size. */
bool ghal_disk_cache_read(const ghal_cache_key *key, void *contents, size_t size);
/* Replaces the entry in one step. */
void ghal_disk_cache_write(const ghal_cache_key *key, const void *contents, size_t size);

#endif
