#include "platform/disk_cache.h"

#include "platform/cache_files.h"
#include "platform/folders.h"
#include "platform/hash.h"
#include "platform/numbers.h"
#include "platform/path.h"
#include "platform/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, LARGEST_CONTENTS = 1 << 30 };

/* A file is this, then the key, then the contents. */
typedef struct header {
    char magic[8];
    uint64_t version;
    uint64_t key_size;
    uint64_t size;
    uint64_t checksum; /* of the contents */
} header;

static header header_for(const ghal_cache_key *key, uint64_t size, uint64_t checksum) {
    return (header){"gpuhal\n", FORMAT_VERSION, key->size, size, checksum};
}

static bool find_path(const ghal_cache_key *key, char path[GHAL_PATH_SIZE]) {
    const char *below = NULL;
    const char *root = ghal_cache_root(&below);
    if (!root || !root[0])
        return false;
    int length = snprintf(path, GHAL_PATH_SIZE, "%s%s/%s-%016" PRIx64, root, below, key->kind,
                          ghal_hash(key->bytes, key->size));
    return length > 0 && length < GHAL_PATH_SIZE;
}

static bool read_exactly(int file, void *target, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(file, (char *)target + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool write_exactly(int file, const void *source, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, (const char *)source + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool read_header(int file, const ghal_cache_key *key, header *found) {
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || !ghal_cache_is_private(&facts) ||
        !read_exactly(file, found, sizeof *found))
        return false;
    header expected = header_for(key, found->size, found->checksum);
    return memcmp(found, &expected, sizeof expected) == 0 && found->size <= LARGEST_CONTENTS &&
           (uint64_t)facts.st_size == sizeof expected + key->size + found->size;
}

static bool read_key(int file, const ghal_cache_key *key) {
    char piece[4096];
    for (size_t done = 0; done < key->size; done += sizeof piece) {
        size_t size = ghal_min(key->size - done, sizeof piece);
        if (!read_exactly(file, piece, size) ||
            memcmp(piece, (const char *)key->bytes + done, size) != 0)
            return false;
    }
    return true;
}

/* Returns a descriptor that stands at the contents, or -1. */
static int open_entry(const ghal_cache_key *key, header *found) {
    char path[GHAL_PATH_SIZE];
    if (!find_path(key, path))
        return -1;
    int file = ghal_cache_open(path);
    if (file < 0 || (read_header(file, key, found) && read_key(file, key)))
        return file;
    close(file);
    return -1;
}

size_t ghal_disk_cache_size(const ghal_cache_key *key) {
    header found;
    int file = open_entry(key, &found);
    if (file < 0)
        return 0;
    close(file);
    return found.size;
}

bool ghal_disk_cache_read(const ghal_cache_key *key, void *contents, size_t size) {
    header found;
    int file = open_entry(key, &found);
    if (file < 0)
        return false;
    bool whole = found.size == size && read_exactly(file, contents, size);
    close(file);
    return whole && ghal_hash(contents, size) == found.checksum;
}

/* There is no fsync: the checksum catches what a crash leaves. */
void ghal_disk_cache_write(const ghal_cache_key *key, const void *contents, size_t size) {
    char path[GHAL_PATH_SIZE];
    if (!size || size > LARGEST_CONTENTS || !find_path(key, path) ||
        !ghal_process_may_write(sizeof(header) + key->size + size))
        return;
    ghal_make_folders_above(path);
    char draft[GHAL_PATH_SIZE + sizeof ".XXXXXX"];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = ghal_cache_create_draft(draft);
    if (file < 0)
        return;
    header head = header_for(key, size, ghal_hash(contents, size));
    bool written = write_exactly(file, &head, sizeof head) &&
                   write_exactly(file, key->bytes, key->size) &&
                   write_exactly(file, contents, size);
    if (close(file) != 0 || !written || !ghal_cache_replace(draft, path))
        unlink(draft);
}
