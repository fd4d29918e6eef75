#include "support/scratch.h"

#include "support/check.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char scratch_folder[512];
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void) {
    if (getpid() == scratch_owner)
        nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

test_path scratch_path(const char *format, ...) {
    if (!scratch_owner) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch_folder, sizeof scratch_folder, "%s/gpuhal-test-XXXXXX",
                 parent && *parent ? parent : "/tmp");
        assert_non_null(mkdtemp(scratch_folder));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    test_path path;
    size_t length = (size_t)snprintf(path.text, sizeof path.text, "%s/", scratch_folder);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
    va_end(arguments);
    return path;
}

test_path fresh_folder(void) {
    static unsigned made;
    test_path path = scratch_path("folder-%u", made++);
    assert_int_equal(mkdir(path.text, 0700), 0);
    return path;
}

void save_bytes(const char *path, const void *data, size_t size) {
    unlink(path); /* whoever has the old file open keeps it whole */
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    assert_true(file >= 0);
    assert_int_equal(write(file, data, size), size);
    assert_int_equal(close(file), 0);
}

void save_text(const char *root, const char *name, const char *text) {
    char path[sizeof(test_path)];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}
