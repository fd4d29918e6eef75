/* A lease is held by a handle that may write it, which others see when they ask to keep writers
 * out. Each `descriptor` is a handle; a folder's is that of its lock file, or zero. */
#include "platform/lease.h"

#include "platform/error.h"
#include "platform/lease_name.h"
#include "platform/windows/system.h"

#include <stdio.h>

static bool path_in(const ghal_lease_folder *folder, const char *name,
                    wchar_t wide[GHAL_PATH_SIZE]) {
    char path[GHAL_PATH_SIZE];
    SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return snprintf(path, sizeof path, "%s/%s", folder->path, name) < GHAL_PATH_SIZE &&
           ghal_widen(path, wide);
}

static HANDLE open_in(const ghal_lease_folder *folder, const char *name, DWORD access, DWORD share,
                      DWORD disposition) {
    wchar_t path[GHAL_PATH_SIZE];
    return path_in(folder, name, path) ? CreateFileW(path, access, share, NULL, disposition,
                                                     FILE_FLAG_OPEN_REPARSE_POINT, NULL)
                                       : INVALID_HANDLE_VALUE;
}

bool ghal_lease_folder_path(const char *given, char path[GHAL_PATH_SIZE]) {
    wchar_t wide[GHAL_PATH_SIZE];
    wchar_t whole[GHAL_PATH_SIZE];
    DWORD length = 0;
    if (!given)
        length = ExpandEnvironmentStringsW(L"%LOCALAPPDATA%\\gpuhal-ledger", whole, GHAL_PATH_SIZE);
    else if (ghal_widen(given, wide))
        length = GetFullPathNameW(wide, GHAL_PATH_SIZE, whole, NULL);
    return length && length < GHAL_PATH_SIZE && whole[0] != L'%' &&
           WideCharToMultiByte(CP_UTF8, 0, whole, -1, path, GHAL_PATH_SIZE, NULL, NULL);
}

/* The folder has the rights of the one above it, and the user's profile is private. */
gpuhal_status ghal_lease_folder_open(const char *path, bool create, ghal_lease_folder *folder) {
    *folder = (ghal_lease_folder){0};
    wchar_t wide[GHAL_PATH_SIZE];
    if (!ghal_widen(path, wide) ||
        (create && !CreateDirectoryW(wide, NULL) && GetLastError() != ERROR_ALREADY_EXISTS))
        return ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(), "cannot create %s", path);
    DWORD attributes = GetFileAttributesW(wide);
    if (attributes == INVALID_FILE_ATTRIBUTES) {
        DWORD code = GetLastError();
        bool absent = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND;
        return ghal_fail_windows(absent && !create ? GPUHAL_ERROR_NOT_FOUND : GPUHAL_ERROR_IO, code,
                                 "cannot open %s", path);
    }
    if (!(attributes & FILE_ATTRIBUTE_DIRECTORY) || (attributes & FILE_ATTRIBUTE_REPARSE_POINT))
        return GHAL_FAIL(GPUHAL_ERROR_IO, "%s is a file or a link, not a folder", path);
    *folder = (ghal_lease_folder){.is_open = true, .path = path};
    return GPUHAL_OK;
}

ghal_lock_result ghal_lease_folder_try_lock(ghal_lease_folder *folder) {
    HANDLE lock = open_in(folder, "lock", GENERIC_WRITE, 0, OPEN_ALWAYS);
    if (lock == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_SHARING_VIOLATION ? GHAL_LOCK_BUSY : GHAL_LOCK_FAILED;
    folder->descriptor = HandleToLong(lock);
    return GHAL_LOCK_TAKEN;
}

void ghal_lease_folder_close(ghal_lease_folder *folder) {
    if (folder->descriptor)
        CloseHandle(LongToHandle(folder->descriptor));
    *folder = (ghal_lease_folder){0};
}

gpuhal_status ghal_lease_create(const ghal_lease_folder *folder, uint64_t id, ghal_lease *lease) {
    *lease = (ghal_lease){0};
    ghal_lease_name name = ghal_lease_name_of(id);
    HANDLE file = open_in(folder, name.text, GENERIC_WRITE, GHAL_SHARE_ALL, CREATE_NEW);
    if (file == INVALID_HANDLE_VALUE)
        return ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(), "cannot create %s", name.text);
    *lease = (ghal_lease){true, HandleToLong(file)};
    return GPUHAL_OK;
}

bool ghal_lease_write(const ghal_lease *lease, const void *bytes, size_t size, size_t offset) {
    DWORD written = 0;
    return WriteFile(LongToHandle(lease->descriptor), bytes, (DWORD)size, &written,
                     &(OVERLAPPED){.Offset = (DWORD)offset}) &&
           written == size;
}

/* There is no exec: a process that passes a lease on outlives its heirs, and goes on holding it. */
bool ghal_lease_keep_across_exec(ghal_lease *lease) {
    return lease->is_open;
}

void ghal_lease_remove(const ghal_lease_folder *folder, uint64_t id) {
    wchar_t path[GHAL_PATH_SIZE];
    if (path_in(folder, ghal_lease_name_of(id).text, path))
        DeleteFileW(path);
}

void ghal_lease_close(ghal_lease *lease) {
    if (lease->is_open)
        CloseHandle(LongToHandle(lease->descriptor));
    *lease = (ghal_lease){0};
}

static bool read_if_held(const ghal_lease_folder *folder, uint64_t id, void *contents,
                         size_t capacity, DWORD *size) {
    ghal_lease_name name = ghal_lease_name_of(id);
    HANDLE file =
        open_in(folder, name.text, GENERIC_READ, GHAL_SHARE_ALL & ~FILE_SHARE_WRITE, OPEN_EXISTING);
    if (file != INVALID_HANDLE_VALUE) {
        CloseHandle(file);
        ghal_lease_remove(folder, id);
        return false;
    }
    file = open_in(folder, name.text, GENERIC_READ, GHAL_SHARE_ALL, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool was_read = ReadFile(file, contents, (DWORD)capacity, size, NULL);
    CloseHandle(file);
    return was_read;
}

gpuhal_status ghal_lease_walk(const ghal_lease_folder *folder, void *contents, size_t capacity,
                              ghal_lease_visitor visit, void *user) {
    wchar_t pattern[GHAL_PATH_SIZE];
    WIN32_FIND_DATAW entry;
    HANDLE entries = path_in(folder, "*.lease", pattern) ? FindFirstFileW(pattern, &entry)
                                                         : INVALID_HANDLE_VALUE;
    if (entries == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_FILE_NOT_FOUND
                   ? GPUHAL_OK
                   : ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(), "cannot list the folder");
    gpuhal_status status = GPUHAL_OK;
    do {
        ghal_lease_name name;
        uint64_t id = 0;
        DWORD size = 0;
        if (WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name.text, sizeof name.text, NULL,
                                NULL) &&
            ghal_lease_id_of(name.text, &id) && read_if_held(folder, id, contents, capacity, &size))
            status = visit(user, id, size);
    } while (status == GPUHAL_OK && FindNextFileW(entries, &entry));
    FindClose(entries);
    return status;
}
