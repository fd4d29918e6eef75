/* flock, because a POSIX record lock is lost when any part of the process closes the same file. */
#include "platform/lease.h"

#include "platform/clock.h"
#include "platform/error.h"
#include "platform/lease_name.h"
#include "platform/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CREATE_ATTEMPTS = 100, RETRY_STEP = 500 * 1000 };

/* Scripts redirect the low descriptors as they please, and shells count up from 10. */
enum { LOWEST_INHERITED_DESCRIPTOR = 100 };

/* The variable outlives its folder in containers, and names another user's after su. */
static bool is_own_folder(const char *path) {
    struct stat facts;
    return path && path[0] == '/' && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) &&
           facts.st_uid == geteuid() && access(path, W_OK | X_OK) == 0;
}

bool ghal_lease_folder_path(const char *given, char path[GHAL_PATH_SIZE]) {
    const char *runtime = ghal_process_variable("XDG_RUNTIME_DIR");
    char here[GHAL_PATH_SIZE];
    int length = 0;
    if (given && given[0] == '/')
        length = snprintf(path, GHAL_PATH_SIZE, "%s", given);
    else if (given)
        length =
            getcwd(here, sizeof here) ? snprintf(path, GHAL_PATH_SIZE, "%s/%s", here, given) : 0;
    else if (is_own_folder(runtime))
        length = snprintf(path, GHAL_PATH_SIZE, "%s/gpuhal", runtime);
    else /* not TMPDIR, on which the user's processes may disagree */
        length = snprintf(path, GHAL_PATH_SIZE, "/tmp/gpuhal-%u", (unsigned)geteuid());
    return length > 0 && length < GHAL_PATH_SIZE;
}

gpuhal_status ghal_lease_folder_open(const char *path, bool create, ghal_lease_folder *folder) {
    *folder = (ghal_lease_folder){0};
    if (create && mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return ghal_fail_errno(GPUHAL_ERROR_IO, errno, "cannot create %s", path);
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return ghal_fail_errno(errno == ENOENT && !create ? GPUHAL_ERROR_NOT_FOUND
                                                          : GPUHAL_ERROR_IO,
                               errno, "cannot open %s", path);
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || facts.st_uid != geteuid() ||
        (facts.st_mode & (S_IWGRP | S_IWOTH))) {
        close(descriptor);
        return GHAL_FAIL(GPUHAL_ERROR_IO, "%s is not private to this user", path);
    }
    *folder = (ghal_lease_folder){true, descriptor, path};
    return GPUHAL_OK;
}

ghal_lock_result ghal_lease_folder_try_lock(ghal_lease_folder *folder) {
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0)
        return GHAL_LOCK_TAKEN;
    return errno == EWOULDBLOCK || errno == EINTR ? GHAL_LOCK_BUSY : GHAL_LOCK_FAILED;
}

/* Closing alone would leave the lock with a child that was forked meanwhile. */
static void unlock_and_close(int descriptor) {
    flock(descriptor, LOCK_UN);
    close(descriptor);
}

void ghal_lease_folder_close(ghal_lease_folder *folder) {
    if (folder->is_open)
        unlock_and_close(folder->descriptor);
    *folder = (ghal_lease_folder){0};
}

/* A walk can take a new file for an abandoned one until it is locked; then it is made again. */
gpuhal_status ghal_lease_create(const ghal_lease_folder *folder, uint64_t id, ghal_lease *lease) {
    *lease = (ghal_lease){0};
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        int file = openat(folder->descriptor, ghal_lease_name_of(id).text,
                          O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (file < 0 && errno != EEXIST)
            return ghal_fail_errno(GPUHAL_ERROR_IO, errno, "cannot create %s",
                                   ghal_lease_name_of(id).text);
        if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 &&
            faccessat(folder->descriptor, ghal_lease_name_of(id).text, F_OK, AT_EACCESS) == 0) {
            *lease = (ghal_lease){true, file};
            return GPUHAL_OK;
        }
        if (file >= 0)
            close(file);
        ghal_sleep((uint64_t)attempt * RETRY_STEP);
    }
    return GHAL_FAIL(GPUHAL_ERROR_IO, "cannot lock %s", ghal_lease_name_of(id).text);
}

bool ghal_lease_write(const ghal_lease *lease, const void *bytes, size_t size, size_t offset) {
    return pwrite(lease->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

bool ghal_lease_keep_across_exec(ghal_lease *lease) {
    int moved = fcntl(lease->descriptor, F_DUPFD_CLOEXEC, LOWEST_INHERITED_DESCRIPTOR);
    if (moved >= 0) {
        close(lease->descriptor);
        lease->descriptor = moved;
    }
    return fcntl(lease->descriptor, F_SETFD, 0) == 0;
}

void ghal_lease_remove(const ghal_lease_folder *folder, uint64_t id) {
    unlinkat(folder->descriptor, ghal_lease_name_of(id).text, 0);
}

void ghal_lease_close(ghal_lease *lease) {
    if (lease->is_open)
        close(lease->descriptor);
    *lease = (ghal_lease){0};
}

/* Whether `file` is still the one under that name, and not one that its maker gave up on. */
static bool has_name(const ghal_lease_folder *folder, uint64_t id, const struct stat *file) {
    struct stat named;
    return fstatat(folder->descriptor, ghal_lease_name_of(id).text, &named, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           named.st_ino == file->st_ino;
}

/* Returns the bytes read from a lease that is held, or -1. */
static ssize_t read_if_held(const ghal_lease_folder *folder, uint64_t id, void *contents,
                            size_t capacity) {
    int file = openat(folder->descriptor, ghal_lease_name_of(id).text,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return -1;
    ssize_t size = -1;
    struct stat facts;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode)) {
        if (flock(file, LOCK_SH | LOCK_NB) != 0)
            size = pread(file, contents, capacity, 0);
        else if (has_name(folder, id, &facts))
            ghal_lease_remove(folder, id);
    }
    unlock_and_close(file);
    return size;
}

gpuhal_status ghal_lease_walk(const ghal_lease_folder *folder, void *contents, size_t capacity,
                              ghal_lease_visitor visit, void *user) {
    int descriptor = openat(folder->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!entries) {
        int code = errno;
        if (descriptor >= 0)
            close(descriptor);
        return ghal_fail_errno(GPUHAL_ERROR_IO, code, "cannot list the folder");
    }
    gpuhal_status status = GPUHAL_OK;
    for (const struct dirent *entry; status == GPUHAL_OK && (entry = readdir(entries));) {
        uint64_t id = 0;
        if (!ghal_lease_id_of(entry->d_name, &id))
            continue;
        ssize_t size = read_if_held(folder, id, contents, capacity);
        if (size >= 0)
            status = visit(user, id, (size_t)size);
    }
    closedir(entries);
    return status;
}
