/* flock, because a POSIX record lock is lost when any part of the process closes the same file. */
#include "platform/lease.h"

#include "platform/clock.h"
#include "platform/error.h"
#include "platform/folders.h"
#include "platform/lease_name.h"
#include "platform/numbers.h"
#include "platform/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CREATE_ATTEMPTS = 100, RETRY_STEP = 500 * 1000, MAX_LINKS = 8 };

/* Scripts redirect the low descriptors as they please, and shells count up from 10. */
enum { LOWEST_INHERITED_DESCRIPTOR = 100, HIGHEST_INHERITED_DESCRIPTOR = 1023 };

/* The variable outlives its folder in containers, and names another user's after su. */
static bool is_own_folder(const char *path) {
    struct stat facts;
    return path && path[0] == '/' && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) &&
           facts.st_uid == geteuid() && access(path, W_OK | X_OK) == 0;
}

/* A login has XDG_RUNTIME_DIR, and cron's jobs and services do not, so each needs the other's
 * folder too. Not TMPDIR, on which the user's processes may disagree. */
static size_t default_paths(char paths[GHAL_MAX_LEASE_FOLDERS][GHAL_PATH_SIZE]) {
    const char *runtime = ghal_process_variable("XDG_RUNTIME_DIR");
    bool has_runtime = is_own_folder(runtime);
    snprintf(paths[has_runtime ? 1 : 0], GHAL_PATH_SIZE, "/tmp/gpuhal-%u", (unsigned)geteuid());
    if (has_runtime)
        return snprintf(paths[0], GHAL_PATH_SIZE, "%s/gpuhal", runtime) < GHAL_PATH_SIZE ? 2 : 0;
    snprintf(paths[1], GHAL_PATH_SIZE, "/run/user/%u/gpuhal", (unsigned)geteuid());
    return 2;
}

size_t ghal_lease_folder_paths(const char *given,
                               char paths[GHAL_MAX_LEASE_FOLDERS][GHAL_PATH_SIZE]) {
    if (!given)
        return default_paths(paths);
    char here[GHAL_PATH_SIZE];
    int length = 0;
    if (given[0] == '/')
        length = snprintf(paths[0], GHAL_PATH_SIZE, "%s", given);
    else if (getcwd(here, sizeof here))
        length = snprintf(paths[0], GHAL_PATH_SIZE, "%s/%s", here, given);
    return length > 0 && length < GHAL_PATH_SIZE ? 1 : 0;
}

/* A shortage is this process's own trouble, and others may be using the folder. */
static bool is_shortage(int code) {
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == EIO;
}

static gpuhal_status fail_folder(int code, const char *verb, const char *path) {
    gpuhal_status status = code == ENOENT      ? GPUHAL_ERROR_NOT_FOUND
                           : is_shortage(code) ? GPUHAL_ERROR_IO
                                               : GPUHAL_ERROR_UNAVAILABLE;
    return ghal_fail_errno(status, code, "cannot %s %s", verb, path);
}

/* By hand, so that a target that was cleaned away is made again, and that a stranger's link in /tmp
 * leads nowhere. */
static gpuhal_status follow_links(char path[GHAL_PATH_SIZE]) {
    struct stat facts;
    for (int i = 0; i < MAX_LINKS && lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode); i++) {
        if (facts.st_uid != geteuid() && facts.st_uid != 0)
            return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s is another user's link", path);
        ghal_path_follow_link(path);
    }
    return GPUHAL_OK;
}

/* The user's group may write it, as a umask of 002 has it: a walk trusts only the user's files. */
static bool is_trusted(const struct stat *folder) {
    return folder->st_uid == geteuid() && !(folder->st_mode & S_IWOTH);
}

static gpuhal_status check_folder(int descriptor, const char *path) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return fail_folder(errno, "examine", path);
    if (is_trusted(&facts))
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s %s", path,
                     facts.st_uid == geteuid() ? "can be written by every user"
                                               : "belongs to another user");
}

gpuhal_status ghal_lease_folder_open(const char *path, bool create, ghal_lease_folder *folder) {
    *folder = (ghal_lease_folder){0};
    char target[GHAL_PATH_SIZE];
    snprintf(target, sizeof target, "%s", path);
    GHAL_TRY(follow_links(target));
    if (create && !ghal_path_exists(target)) {
        ghal_make_folders_above(target);
        if (mkdir(target, S_IRWXU) != 0 && errno != EEXIST)
            return fail_folder(errno, "create", target);
    }
    int descriptor = open(target, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return fail_folder(errno, "open", target);
    gpuhal_status status = check_folder(descriptor, target);
    if (status == GPUHAL_OK)
        *folder = (ghal_lease_folder){true, descriptor, path};
    else
        close(descriptor);
    return status;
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

/* A forked child shares every descriptor's lock, and would keep it after the parent's death. A
 * mapping keeps a file's lock as a descriptor does, and Linux can leave one out of a child. */
static void *lock_by_mapping(const ghal_lease_folder *folder, const char *name) {
#ifdef MADV_DONTFORK
    int file = openat(folder->descriptor, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return NULL;
    void *anchor = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    bool holds = anchor != MAP_FAILED && madvise(anchor, 1, MADV_DONTFORK) == 0 &&
                 flock(file, LOCK_EX | LOCK_NB) == 0;
    close(file);
    if (holds)
        return anchor;
    if (anchor != MAP_FAILED)
        munmap(anchor, 1);
#else
    (void)folder, (void)name;
#endif
    return NULL;
}

static void keep_across_exec(ghal_lease *lease) {
    int moved = fcntl(lease->descriptor, F_DUPFD_CLOEXEC, LOWEST_INHERITED_DESCRIPTOR);
    if (moved >= 0) {
        close(lease->descriptor);
        lease->descriptor = moved;
    }
    fcntl(lease->descriptor, F_SETFD, 0);
}

/* A walk can take a new file for an abandoned one until it is locked; then it is made again. */
gpuhal_status ghal_lease_create(const ghal_lease_folder *folder, uint64_t id, bool inheritable,
                                ghal_lease *lease) {
    *lease = (ghal_lease){0};
    ghal_lease_name name = ghal_lease_name_of(id);
    int code = EWOULDBLOCK;
    for (int attempt = 0; code == EWOULDBLOCK && attempt < CREATE_ATTEMPTS; attempt++) {
        if (attempt)
            ghal_sleep((uint64_t)attempt * RETRY_STEP);
        int file = openat(folder->descriptor, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
        if (file < 0 && errno != EEXIST)
            return ghal_fail_errno(GPUHAL_ERROR_IO, errno, "cannot create a file in %s",
                                   folder->path);
        if (file >= 0) {
            *lease = (ghal_lease){true, file, folder->path, id};
            lease->anchor = inheritable ? NULL : lock_by_mapping(folder, name.text);
            if (flock(file, LOCK_EX | LOCK_NB) != 0 && !lease->anchor) {
                code = errno;
            } else if (ghal_lease_is_in_place(lease)) {
                if (inheritable)
                    keep_across_exec(lease);
                return GPUHAL_OK;
            }
        }
        unlinkat(folder->descriptor, name.text, 0);
        ghal_lease_close(lease);
    }
    return ghal_fail_errno(GPUHAL_ERROR_IO, code, "cannot lock a file in %s", folder->path);
}

gpuhal_status ghal_lease_write(ghal_lease *lease, const void *bytes, size_t size, size_t offset) {
    int code = ghal_process_may_write(offset + size) ? 0 : EFBIG;
    if (!code) {
        ssize_t count = pwrite(lease->descriptor, bytes, size, (off_t)offset);
        code = count < 0 ? errno : (size_t)count < size ? ENOSPC : 0;
    }
    if (code)
        return ghal_fail_errno(GPUHAL_ERROR_IO, code, "cannot write a file in %s", lease->folder);
    lease->size = ghal_max(lease->size, offset + size);
    return GPUHAL_OK;
}

gpuhal_status ghal_lease_read(const ghal_lease *lease, void *bytes, size_t size, size_t offset,
                              size_t *count) {
    ssize_t done = pread(lease->descriptor, bytes, size, (off_t)offset);
    if (done < 0)
        return ghal_fail_errno(GPUHAL_ERROR_IO, errno, "cannot read a file in %s", lease->folder);
    *count = (size_t)done;
    return GPUHAL_OK;
}

bool ghal_lease_is_in_place(const ghal_lease *lease) {
    char path[GHAL_PATH_SIZE];
    struct stat held;
    struct stat named;
    struct stat folder;
    return lease->is_open && ghal_lease_path_of(lease->folder, lease->id, path) &&
           fstat(lease->descriptor, &held) == 0 && lstat(path, &named) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino &&
           (uint64_t)held.st_size >= lease->size && stat(lease->folder, &folder) == 0 &&
           is_trusted(&folder);
}

void ghal_lease_remove(const char *folder, uint64_t id) {
    char path[GHAL_PATH_SIZE];
    if (ghal_lease_path_of(folder, id, path))
        unlink(path);
}

void ghal_lease_close(ghal_lease *lease) {
    if (lease->anchor)
        munmap(lease->anchor, 1);
    if (lease->is_open)
        close(lease->descriptor);
    *lease = (ghal_lease){0};
}

static bool is_own_file(int descriptor, struct stat *facts) {
    return fstat(descriptor, facts) == 0 && S_ISREG(facts->st_mode) && facts->st_uid == geteuid();
}

static gpuhal_status visit_if_held(const ghal_lease_folder *folder, uint64_t id,
                                   const ghal_lease_visitor *visitor) {
    int file = openat(folder->descriptor, ghal_lease_name_of(id).text,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return is_shortage(errno) ? fail_folder(errno, "open a file in", folder->path) : GPUHAL_OK;
    const ghal_lease lease = {true, file, folder->path, id};
    gpuhal_status status = GPUHAL_OK;
    struct stat facts;
    if (is_own_file(file, &facts)) {
        if (flock(file, LOCK_SH | LOCK_NB) != 0 || visitor->spare(visitor->user, &lease))
            status = visitor->visit(visitor->user, &lease);
        else if (ghal_lease_is_in_place(&lease)) /* or the name is a newer file's by now */
            ghal_lease_remove(folder->path, id);
    }
    unlock_and_close(file);
    return status;
}

gpuhal_status ghal_lease_walk(const ghal_lease_folder *folder, const ghal_lease_visitor *visitor) {
    int descriptor = openat(folder->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!entries) {
        int code = errno;
        if (descriptor >= 0)
            close(descriptor);
        return fail_folder(code, "list", folder->path);
    }
    gpuhal_status status = GPUHAL_OK;
    for (const struct dirent *entry; status == GPUHAL_OK && (entry = readdir(entries));) {
        uint64_t id = 0;
        if (ghal_lease_id_of(entry->d_name, &id))
            status = visit_if_held(folder, id, visitor);
    }
    closedir(entries);
    return status;
}

bool ghal_lease_next_inherited(ghal_lease *lease, size_t size) {
    struct stat facts;
    for (int file = lease->descriptor + 1; file <= HIGHEST_INHERITED_DESCRIPTOR; file++) {
        if (fcntl(file, F_GETFD) == 0 && is_own_file(file, &facts) &&
            (uint64_t)facts.st_size <= size) {
            *lease = (ghal_lease){true, file, "the ledger"};
            return true;
        }
    }
    return false;
}
