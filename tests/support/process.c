#include "support/process.h"

#include "platform/clock.h"
#include "support/check.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>

LONG NTAPI NtQueryEvent(HANDLE event, int kind, void *answer, ULONG size, ULONG *used);

/* Winpthreads gives a mutex such an event when threads first contend for it, which may be at any
 * time in a context's life. The library's own events are reset by hand. */
static bool is_self_resetting_event(HANDLE handle) {
    struct {
        LONG resets_itself, state;
    } event;
    return NtQueryEvent(handle, 0, &event, sizeof event, NULL) == 0 && event.resets_itself;
}

/* Under wine, /proc/self would be its server. A thread that was not joined shows as a handle. */
process_resources process_snapshot(void) {
    process_resources found = {0};
    for (long handle = 4; handle < 1 << 14; handle += 4)
        found.descriptors += GetHandleInformation(LongToHandle(handle), &(DWORD){0}) &&
                             !is_self_resetting_event(LongToHandle(handle));
    return found;
}

/* A file that is open or mapped cannot be opened unshared. */
bool process_maps(const char *path) {
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
    return file == INVALID_HANDLE_VALUE || !CloseHandle(file);
}
#else
static size_t count_entries(const char *path) {
    size_t count = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

/* The number after `words` on the first line that has them, or -1. */
static long long find_line(const char *path, const char *words) {
    char line[2048];
    const char *found = NULL;
    FILE *file = fopen(path, "r");
    while (file && !found && fgets(line, sizeof line, file))
        found = strstr(line, words);
    if (file)
        fclose(file);
    return found ? strtoll(found + strlen(words), NULL, 10) : -1;
}

process_resources process_snapshot(void) {
    long long resident = find_line("/proc/self/status", "VmRSS:");
    return (process_resources){count_entries("/proc/self/task"), count_entries("/proc/self/fd"),
                               resident < 0 ? 0 : (size_t)resident << 10};
}

bool process_maps(const char *path) {
    const char *name = strrchr(path, '/');
    return find_line("/proc/self/maps", name ? name : path) >= 0;
}
#endif

void assert_process_holds(process_resources before) {
    /* A joined thread stays listed for a moment. */
    for (int i = 0; i < 5000 && process_snapshot().threads > before.threads; i++)
        ghal_sleep(1000000);
    process_resources now = process_snapshot();
    assert_in_range(now.threads, 0, before.threads);
    assert_int_equal(now.descriptors, before.descriptors);
}
