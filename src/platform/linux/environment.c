#include "platform/linux/environment.h"

#include "platform/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 256 };

/* A copy made during another thread's guarded call may hold its driver's values. */
static atomic_uint repairs;

gpuhal_status ghal_environment_save(const gpuhal_host_allocator *allocator,
                                    ghal_environment *saved) {
    *saved = (ghal_environment){.repairs_before = repairs};
    size_t capacity = 0;
    for (size_t i = 0; environ && environ[i]; i++) {
        const char *entry = environ[i];
        size_t size = strlen(entry) + 1;
        char *grown = ghal_grow(allocator, saved->entries, &capacity, saved->size + size, 1);
        if (!grown)
            return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
        saved->entries = grown;
        memcpy(grown + saved->size, entry, size);
        saved->size += size;
    }
    return GPUHAL_OK;
}

static bool read_name(const char *entry, char name[NAME_SIZE]) {
    size_t length = strcspn(entry, "=");
    if (!length || length >= NAME_SIZE || !entry[length])
        return false;
    memcpy(name, entry, length);
    name[length] = '\0';
    return true;
}

static const char *saved_value(const ghal_environment *saved, const char *name) {
    size_t length = strlen(name);
    for (size_t at = 0; at < saved->size; at += strlen(saved->entries + at) + 1)
        if (strncmp(saved->entries + at, name, length) == 0 && saved->entries[at + length] == '=')
            return saved->entries + at + length + 1;
    return NULL;
}

/* Returns whether it changed the variable. */
static bool repair(const ghal_environment *saved, const ghal_suspects *suspects, const char *entry,
                   bool trusts_values) {
    char name[NAME_SIZE];
    if (!read_name(entry, name))
        return false;
    const char *before = saved_value(saved, name);
    const char *now = getenv(name);
    if (before ? !trusts_values || (now && strcmp(before, now) == 0) : !now)
        return false;
    if (!suspects->alone && !ghal_driver_spells(suspects, name))
        return false;
    bool changed = (before ? setenv(name, before, true) : unsetenv(name)) == 0;
    repairs++;
    return changed;
}

static bool is_unchanged(const ghal_environment *saved) {
    size_t at = 0;
    for (size_t i = 0; environ && environ[i]; at += strlen(environ[i++]) + 1)
        if (at == saved->size || strcmp(environ[i], saved->entries + at) != 0)
            return false;
    return at == saved->size;
}

void ghal_environment_restore(const ghal_environment *saved, const ghal_suspects *suspects) {
    if (is_unchanged(saved))
        return;
    bool trusts_values = repairs == saved->repairs_before;
    for (size_t at = 0; at < saved->size; at += strlen(saved->entries + at) + 1)
        repair(saved, suspects, saved->entries + at, trusts_values);
    /* Removing an entry moves the next into its place. */
    for (size_t i = 0; environ && environ[i];)
        i += !repair(saved, suspects, environ[i], false);
}
