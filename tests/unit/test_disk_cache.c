#include "platform/disk_cache.h"
#include "support/check.h"
#include "support/scratch.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = 2 * sizeof(test_path) };

static test_path folder;
static const ghal_cache_key key = {"test", "device and source", 17};
static const char contents[] = "a compiled program";

static int enter_folder(void **state) {
    (void)state;
    folder = fresh_folder();
    return setenv("HOME", folder.text, 1) || unsetenv("XDG_CACHE_HOME") ||
           setenv("GPUHAL_CACHE_DIR", folder.text, 1);
}

/* Counts what matches a pattern under the folder, and gives the first. */
static size_t find(const char *pattern, char path[PATH_SIZE]) {
    glob_t found = {0};
    snprintf(path, PATH_SIZE, "%s/%s", folder.text, pattern);
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count)
        snprintf(path, PATH_SIZE, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

static bool hits(void) {
    char found[sizeof contents];
    if (ghal_disk_cache_size(&key) != sizeof found ||
        !ghal_disk_cache_read(&key, found, sizeof found))
        return false;
    assert_string_equal(found, contents);
    return true;
}

static void store(const char *pattern, char path[PATH_SIZE]) {
    ghal_disk_cache_write(&key, contents, sizeof contents);
    assert_true(hits());
    assert_int_equal(find(pattern, path), 1);
}

static struct stat facts_of(const char *path) {
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    return facts;
}

static void an_entry_is_found_by_its_key_alone(void **state) {
    (void)state;
    char path[PATH_SIZE];
    assert_false(hits());
    ghal_disk_cache_write(&key, "older", 5);
    store("*", path);
    assert_int_equal(ghal_disk_cache_size(&(ghal_cache_key){"test", "device and sourcE", 17}), 0);
    assert_int_equal(ghal_disk_cache_size(&(ghal_cache_key){"other", key.bytes, key.size}), 0);
    assert_false(ghal_disk_cache_read(&key, path, sizeof contents - 1));
}

static void any_damage_is_a_miss_until_it_is_written_again(void **state) {
    (void)state;
    char path[PATH_SIZE];
    store("*", path);
    for (long at = 0; at < facts_of(path).st_size; at++) {
        FILE *file = fopen(path, "r+b");
        assert_non_null(file);
        fseek(file, at, SEEK_SET);
        int byte = fgetc(file);
        fseek(file, at, SEEK_SET);
        fputc(byte ^ 0x40, file);
        fclose(file);
        assert_false(hits());
        store("*", path);
        assert_int_equal(truncate(path, at), 0);
        assert_false(hits());
        store("*", path);
    }
}

static void entries_are_private(void **state) {
    (void)state;
    char path[PATH_SIZE];
    unsetenv("GPUHAL_CACHE_DIR");
    store(".cache/gpuhal/test-*", path);
    assert_int_equal(facts_of(path).st_mode & 0777, 0600);
    assert_int_equal(chmod(path, 0666), 0);
    assert_false(hits());
    find(".cache/gpuhal", path);
    assert_int_equal(facts_of(path).st_mode & 0777, 0700);
}

static void the_environment_moves_it_or_turns_it_off(void **state) {
    (void)state;
    char path[PATH_SIZE];
    unsetenv("GPUHAL_CACHE_DIR");
    setenv("XDG_CACHE_HOME", folder.text, 1);
    store("gpuhal/test-*", path);
    setenv("GPUHAL_CACHE_DIR", "", 1);
    assert_false(hits());
    ghal_disk_cache_write(&key, contents, sizeof contents);
    assert_false(hits());
}

static void a_place_that_cannot_be_written_leaves_nothing(void **state) {
    (void)state;
    char path[PATH_SIZE];
    store("*", path);
    setenv("GPUHAL_CACHE_DIR", path, 1); /* a file */
    ghal_disk_cache_write(&key, contents, sizeof contents);
    assert_false(hits());

    setenv("GPUHAL_CACHE_DIR", folder.text, 1);
    assert_int_equal(remove(path) || mkdir(path, 0700), 0);
    ghal_disk_cache_write(&key, contents, sizeof contents);
    assert_false(hits());
    assert_int_equal(find("*", path), 1);
}

static volatile sig_atomic_t signal_count;

static void count_signal(int number) {
    (void)number;
    signal_count++;
}

static void a_limit_on_the_size_of_files_raises_no_signal(void **state) {
    (void)state;
    char path[PATH_SIZE];
    store("*", path);
    rlim_t size = (rlim_t)facts_of(path).st_size;
    assert_int_equal(remove(path), 0);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    for (rlim_t limit = 0; limit <= size; limit++) {
        signal(SIGXFSZ, count_signal);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max}), 0);
        ghal_disk_cache_write(&key, contents, sizeof contents);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
        assert_int_equal(signal_count, 0);
        assert_int_equal(find("*", path), limit == size);
    }
    assert_true(hits());
}

#define IN_FOLDER(test) cmocka_unit_test_setup(test, enter_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(an_entry_is_found_by_its_key_alone),
        IN_FOLDER(any_damage_is_a_miss_until_it_is_written_again),
        IN_FOLDER(entries_are_private),
        IN_FOLDER(the_environment_moves_it_or_turns_it_off),
        IN_FOLDER(a_place_that_cannot_be_written_leaves_nothing),
        IN_FOLDER(a_limit_on_the_size_of_files_raises_no_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
