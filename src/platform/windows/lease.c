/* A lease is held by a handle that may write it, which others see when they ask to keep writers
 * out. Each `descriptor` is a handle; a folder's is that of its lock file, or zero. */
#include "platform/lease.h"

#include "platform/error.h"
#include "platform/lease_name.h"
#include "platform/numbers.h"
#include "platform/windows/system.h"

#include <stdio.h>
#include <wchar.h>

static bool path_in(const char *folder, const char *name, wchar_t wide[GHAL_PATH_SIZE]) {
    char path[GHAL_PATH_SIZE];
    SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return snprintf(path, sizeof path, "%s/%s", folder, name) < GHAL_PATH_SIZE &&
           ghal_widen(path, wide);
}

static HANDLE open_in(const ghal_lease_folder *folder, const char *name, DWORD access, DWORD share,
                      DWORD disposition) {
    wchar_t path[GHAL_PATH_SIZE];
    return path_in(folder->path, name, path) ? CreateFileW(path, access, share, NULL, disposition,
                                                           FILE_FLAG_OPEN_REPARSE_POINT, NULL)
                                             : INVALID_HANDLE_VALUE;
}

size_t ghal_lease_folder_paths(const char *given,
                               char paths[GHAL_MAX_LEASE_FOLDERS][GHAL_PATH_SIZE]) {
    wchar_t wide[GHAL_PATH_SIZE];
    wchar_t whole[GHAL_PATH_SIZE];
    DWORD length = 0;
    if (!given)
        length = ExpandEnvironmentStringsW(L"%LOCALAPPDATA%\\gpuhal-ledger", whole, GHAL_PATH_SIZE);
    else if (ghal_widen(given, wide))
        length = GetFullPathNameW(wide, GHAL_PATH_SIZE, whole, NULL);
    return length && length < GHAL_PATH_SIZE && whole[0] != L'%' &&
           WideCharToMultiByte(CP_UTF8, 0, whole, -1, paths[0], GHAL_PATH_SIZE, NULL, NULL);
}

static bool make_folders(wchar_t *path) {
    for (wchar_t *slash = wcschr(path, L'\\'); slash; slash = wcschr(slash + 1, L'\\')) {
        *slash = L'\0';
        CreateDirectoryW(path, NULL);
        *slash = L'\\';
    }
    return CreateDirectoryW(path, NULL) || GetLastError() == ERROR_ALREADY_EXISTS;
}

static bool is_absence(DWORD code) {
    return code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND;
}

/* The folder has the rights of the one above it, and the user's profile is private. */
gpuhal_status ghal_lease_folder_open(const char *path, bool create, ghal_lease_folder *folder) {
    *folder = (ghal_lease_folder){0};
    wchar_t wide[GHAL_PATH_SIZE];
    if (!ghal_widen(path, wide) ||
        (create && GetFileAttributesW(wide) == INVALID_FILE_ATTRIBUTES && !make_folders(wide)))
        return ghal_fail_windows(GPUHAL_ERROR_UNAVAILABLE, GetLastError(), "cannot create %s",
                                 path);
    DWORD attributes = GetFileAttributesW(wide);
    if (attributes == INVALID_FILE_ATTRIBUTES) {
        DWORD code = GetLastError();
        return ghal_fail_windows(is_absence(code) ? GPUHAL_ERROR_NOT_FOUND
                                                  : GPUHAL_ERROR_UNAVAILABLE,
                                 code, "cannot open %s", path);
    }
    if (!(attributes & FILE_ATTRIBUTE_DIRECTORY))
        return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s is not a folder", path);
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

/* There is no exec: a process that passes a lease on outlives its heirs, and goes on holding it. */
gpuhal_status ghal_lease_create(const ghal_lease_folder *folder, uint64_t id, bool inheritable,
                                ghal_lease *lease) {
    (void)inheritable;
    *lease = (ghal_lease){0};
    ghal_lease_name name = ghal_lease_name_of(id);
    ghal_lease_remove(folder->path, id);
    HANDLE file = open_in(folder, name.text, GENERIC_WRITE, GHAL_SHARE_ALL, CREATE_NEW);
    if (file == INVALID_HANDLE_VALUE)
        return ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(), "cannot create a file in %s",
                                 folder->path);
    *lease = (ghal_lease){true, HandleToLong(file), folder->path, id};
    return GPUHAL_OK;
}

gpuhal_status ghal_lease_write(ghal_lease *lease, const void *bytes, size_t size, size_t offset) {
    DWORD written = 0;
    if (!WriteFile(LongToHandle(lease->descriptor), bytes, (DWORD)size, &written,
                   &(OVERLAPPED){.Offset = (DWORD)offset}) ||
        written != size)
        return ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(), "cannot write a file in %s",
                                 lease->folder);
    lease->size = ghal_max(lease->size, offset + size);
    return GPUHAL_OK;
}

gpuhal_status ghal_lease_read(const ghal_lease *lease, void *bytes, size_t size, size_t offset,
                              size_t *count) {
    DWORD done = 0;
    if (!ReadFile(LongToHandle(lease->descriptor), bytes, (DWORD)size, &done,
                  &(OVERLAPPED){.Offset = (DWORD)offset}) &&
        GetLastError() != ERROR_HANDLE_EOF)
        return ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(), "cannot read a file in %s",
                                 lease->folder);
    *count = done;
    return GPUHAL_OK;
}

/* Only its holder makes a file of that name here. */
bool ghal_lease_is_in_place(const ghal_lease *lease) {
    wchar_t path[GHAL_PATH_SIZE];
    LARGE_INTEGER size;
    return lease->is_open && path_in(lease->folder, ghal_lease_name_of(lease->id).text, path) &&
           GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES &&
           GetFileSizeEx(LongToHandle(lease->descriptor), &size) &&
           (uint64_t)size.QuadPart >= lease->size;
}

void ghal_lease_remove(const char *folder, uint64_t id) {
    wchar_t path[GHAL_PATH_SIZE];
    if (path_in(folder, ghal_lease_name_of(id).text, path))
        DeleteFileW(path);
}

void ghal_lease_close(ghal_lease *lease) {
    if (lease->is_open)
        CloseHandle(LongToHandle(lease->descriptor));
    *lease = (ghal_lease){0};
}

static gpuhal_status visit_if_held(const ghal_lease_folder *folder, uint64_t id,
                                   const ghal_lease_visitor *visitor) {
    ghal_lease_name name = ghal_lease_name_of(id);
    HANDLE file =
        open_in(folder, name.text, GENERIC_READ, GHAL_SHARE_ALL & ~FILE_SHARE_WRITE, OPEN_EXISTING);
    if (file != INVALID_HANDLE_VALUE) {
        CloseHandle(file);
        ghal_lease_remove(folder->path, id);
        return GPUHAL_OK;
    }
    file = open_in(folder, name.text, GENERIC_READ, GHAL_SHARE_ALL, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE) {
        DWORD code = GetLastError(); /* a file that is being deleted denies access */
        return is_absence(code) || code == ERROR_ACCESS_DENIED || code == ERROR_DELETE_PENDING
                   ? GPUHAL_OK
                   : ghal_fail_windows(GPUHAL_ERROR_IO, code, "cannot open a file in %s",
                                       folder->path);
    }
    gpuhal_status status =
        visitor->visit(visitor->user, &(ghal_lease){true, HandleToLong(file), folder->path, id});
    CloseHandle(file);
    return status;
}

gpuhal_status ghal_lease_walk(const ghal_lease_folder *folder, const ghal_lease_visitor *visitor) {
    wchar_t pattern[GHAL_PATH_SIZE];
    WIN32_FIND_DATAW entry;
    HANDLE entries = path_in(folder->path, "*.lease", pattern) ? FindFirstFileW(pattern, &entry)
                                                               : INVALID_HANDLE_VALUE;
    if (entries == INVALID_HANDLE_VALUE)
        return is_absence(GetLastError()) ? GPUHAL_OK
                                          : ghal_fail_windows(GPUHAL_ERROR_IO, GetLastError(),
                                                              "cannot list %s", folder->path);
    gpuhal_status status = GPUHAL_OK;
    do {
        ghal_lease_name name;
        uint64_t id = 0;
        if (WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name.text, sizeof name.text, NULL,
                                NULL) &&
            ghal_lease_id_of(name.text, &id))
            status = visit_if_held(folder, id, visitor);
    } while (status == GPUHAL_OK && FindNextFileW(entries, &entry));
    FindClose(entries);
    return status;
}

bool ghal_lease_next_inherited(ghal_lease *lease, size_t size) {
    (void)lease, (void)size;
    return false;
}
