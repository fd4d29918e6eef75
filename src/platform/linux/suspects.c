#include "platform/linux/suspects.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

/* An object is known by the address of its program headers. Drivers outlive contexts. */
static const void *_Atomic drivers[GHAL_MAX_OBJECTS];

typedef struct search {
    const ghal_suspects *suspects;
    uintptr_t address;
    const char *name;
} search;

static bool is_new(const ghal_suspects *suspects, const struct dl_phdr_info *object) {
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->loaded[i] == object->dlpi_phdr)
            return false;
    return suspects->count < GHAL_MAX_OBJECTS;
}

static ghal_owner owner_of(const ghal_suspects *suspects, const struct dl_phdr_info *object) {
    if (strstr(object->dlpi_name, "/libLLVM"))
        return GHAL_OWNER_LLVM;
    for (size_t i = 0; i < GHAL_MAX_OBJECTS && drivers[i]; i++)
        if (drivers[i] == object->dlpi_phdr)
            return GHAL_OWNER_DRIVER;
    return is_new(suspects, object) ? GHAL_OWNER_DRIVER : GHAL_OWNER_HOST;
}

static int note_loaded(struct dl_phdr_info *object, size_t size, void *user) {
    (void)size;
    ghal_suspects *suspects = user;
    suspects->loaded[suspects->count++] = object->dlpi_phdr;
    return suspects->count == GHAL_MAX_OBJECTS;
}

void ghal_suspects_begin(ghal_suspects *suspects) {
    struct stat threads; /* a link for each, and the two that any folder has */
    suspects->alone = stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
    suspects->count = 0;
    dl_iterate_phdr(note_loaded, suspects);
}

static int remember_if_new(struct dl_phdr_info *object, size_t size, void *user) {
    (void)size;
    if (!is_new(((search *)user)->suspects, object))
        return 0;
    for (size_t i = 0; i < GHAL_MAX_OBJECTS; i++) {
        const void *known = NULL;
        if (atomic_compare_exchange_strong(&drivers[i], &known, object->dlpi_phdr) ||
            known == object->dlpi_phdr)
            break;
    }
    return 0;
}

void ghal_suspects_end(const ghal_suspects *suspects) {
    dl_iterate_phdr(remember_if_new, &(search){suspects});
}

static int find_code(struct dl_phdr_info *object, size_t size, void *user) {
    (void)size;
    const search *wanted = user;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            wanted->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return (int)owner_of(wanted->suspects, object);
    }
    return GHAL_OWNER_HOST;
}

/* Not dladdr, which waits for a dlopen in progress: the guarded call may come from a constructor.
 */
ghal_owner ghal_owner_of_code(const ghal_suspects *suspects, uintptr_t address) {
    return (ghal_owner)dl_iterate_phdr(find_code, &(search){suspects, .address = address});
}

static int find_name(struct dl_phdr_info *object, size_t size, void *user) {
    (void)size;
    const search *wanted = user;
    if (owner_of(wanted->suspects, object) != GHAL_OWNER_DRIVER)
        return false;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz,
                   wanted->name, strlen(wanted->name) + 1))
            return true;
    }
    return false;
}

bool ghal_driver_spells(const ghal_suspects *suspects, const char *name) {
    return dl_iterate_phdr(find_name, &(search){suspects, .name = name});
}
