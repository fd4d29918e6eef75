#include "common/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#define fsync _commit
#else
#define O_BINARY 0
#endif

/* False with errno set. `name` takes the place of all that follows `path`'s folder. */
static bool set_file_name(char *path, const char *name) {
    size_t folder = strlen(path);
#ifdef _WIN32
    while (folder > 0 && !strchr("/\\:", path[folder - 1]))
#else
    while (folder > 0 && path[folder - 1] != '/')
#endif
        folder--;
    errno = ENAMETOOLONG;
    return (size_t)snprintf(path + folder, CLI_PATH_SIZE - folder, "%s", name) <
           CLI_PATH_SIZE - folder;
}

/* Returns its descriptor, or -1. Its name is short, since the target's may be the longest there is.
 */
static int create_partial(cli_replacement *self, unsigned permissions) {
    for (unsigned attempt = 0;; attempt++) {
        char name[64];
        snprintf(name, sizeof name, "gpuhal-%ld-%u.partial", (long)getpid(), attempt);
        memcpy(self->partial, self->target, sizeof self->partial);
        if (!set_file_name(self->partial, name))
            return -1;
        int descriptor = open(self->partial, O_WRONLY | O_CREAT | O_EXCL | O_BINARY, permissions);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
}

#ifdef _WIN32
static bool is_stream(const char *path) {
    HANDLE file = CreateFileA(path, 0, 0, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool on_disk = GetFileType(file) == FILE_TYPE_DISK;
    CloseHandle(file);
    return !on_disk;
}

FILE *cli_replacement_begin(const char *path, cli_replacement *self) {
    if (strncmp(path, "\\\\.\\", 4) == 0 || is_stream(path)) /* a look would use up a named pipe */
        return fopen(path, "wb");
    self->has_old = access(path, F_OK) == 0;
    if (!set_file_name(self->target, path) || (self->has_old && access(path, W_OK) != 0))
        return NULL;
    int descriptor = create_partial(self, 0666);
    return descriptor < 0 ? NULL : fdopen(descriptor, "wb");
}

static int move_into_place(const cli_replacement *self) {
    return MoveFileExA(self->partial, self->target, MOVEFILE_REPLACE_EXISTING) ? 0 : EACCES;
}
#else
static char unfinished[CLI_PATH_SIZE];

static void remove_and_die(int number) {
    unlink(unfinished);
    signal(number, SIG_DFL);
    raise(number);
}

/* The handlers stay, as they do no more than the default once the file has its name. */
static void remove_on_signal(const char *partial) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    memcpy(unfinished, partial, sizeof unfinished);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            signal(fatal[i], remove_and_die);
    }
}

/* Follows symbolic links, even to a file that is yet to be made. It stops at a name for one of this
 * process's descriptors, which is where /dev/stdout leads, and sets *descriptor. */
static bool find_target(const char *path, char *target, int *descriptor) {
    enum { MOST_LINKS = 40 };
    char link[CLI_PATH_SIZE];
    for (int links = 0; links <= MOST_LINKS && set_file_name(target, path); links++) {
        char extra;
        if (sscanf(target, "/dev/fd/%9d%c", descriptor, &extra) == 1 ||
            sscanf(target, "/proc/self/fd/%9d%c", descriptor, &extra) == 1)
            return true;
        *descriptor = -1;
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = '\0';
        if (link[0] == '/')
            target[0] = '\0';
        path = link;
        errno = ELOOP;
    }
    return false;
}

/* Whoever opened the descriptor holds that very file, and chose where in it to write. */
static FILE *share(int descriptor) {
    fflush(stdout);
    int copy = dup(descriptor);
    FILE *stream = copy < 0 ? NULL : fdopen(copy, "wb");
    if (copy >= 0 && !stream) {
        close(copy);
        errno = EBADF;
    }
    return stream;
}

FILE *cli_replacement_begin(const char *path, cli_replacement *self) {
    int descriptor = -1;
    if (!find_target(path, self->target, &descriptor))
        return NULL;
    if (descriptor >= 0)
        return share(descriptor);
    struct stat old;
    self->has_old = stat(path, &old) == 0;
    if (self->has_old && !S_ISREG(old.st_mode))
        return fopen(path, "wb");
    /* A rename would not respect a read-only file. */
    if (self->has_old ? access(path, W_OK) != 0 : errno != ENOENT)
        return NULL;
    descriptor = create_partial(self, self->has_old ? 0600 : 0666);
    if (descriptor < 0)
        return NULL;
    remove_on_signal(self->partial);
    if (self->has_old) { /* as far as this user and the file system allow */
        if (fchown(descriptor, old.st_uid, old.st_gid) != 0)
            (void)!fchown(descriptor, (uid_t)-1, old.st_gid);
        fchmod(descriptor, old.st_mode & 0777);
    }
    return fdopen(descriptor, "wb");
}

static int move_into_place(const cli_replacement *self) {
    return rename(self->partial, self->target) == 0 ? 0 : errno;
}
#endif

int cli_replacement_end(const cli_replacement *self, FILE *stream, bool is_whole) {
    bool replaces = self->partial[0] && is_whole;
    int error = 0;
    /* The old file goes only once the disk has the new one. */
    if (fflush(stream) != 0 || (replaces && self->has_old && fsync(fileno(stream)) != 0))
        error = errno;
    if (fclose(stream) != 0 && !error)
        error = errno;
    if (replaces && !error)
        error = move_into_place(self);
    if (self->partial[0] && (error || !is_whole))
        remove(self->partial);
    return error;
}
