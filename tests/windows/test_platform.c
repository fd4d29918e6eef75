/* What the platform layer does in its own way on Windows. */
#include "support/check.h"
#include "support/gguf_writer.h"

#include "platform/disk_cache.h"
#include "platform/file.h"
#include "platform/library.h"
#include "platform/windows/system.h"

#include <string.h>

static void paths_are_utf8(void **state) {
    (void)state;
    test_path plain = scratch_path("plain");
    test_path greek = scratch_path("\xce\xbb");
    wchar_t from[GHAL_PATH_SIZE];
    wchar_t to[GHAL_PATH_SIZE];
    save_bytes(plain.text, "four", 4);
    assert_true(ghal_widen(plain.text, from) && ghal_widen(scratch_path("%s", "").text, to));
    assert_true(MoveFileW(from, wcscat(to, L"\x03bb")));
    ghal_file file;
    assert_ok(ghal_file_open(greek.text, greek.text, &file));
    assert_int_equal(file.size, 4);
    ghal_file_close(&file);
    assert_true(DeleteFileW(to));
}

static void the_cache_keeps_bytes_and_replaces_an_entry(void **state) {
    (void)state;
    const ghal_cache_key key = {"test", "key", 3};
    const char contents[] = "line\nends\r\nand \x1a stay";
    char found[sizeof contents];
    setenv("GPUHAL_CACHE_DIR", scratch_path("%s", "").text, 1);
    assert_int_equal(ghal_disk_cache_size(&key), 0);
    ghal_disk_cache_write(&key, "older", 5);
    ghal_disk_cache_write(&key, contents, sizeof contents);
    assert_true(ghal_disk_cache_read(&key, found, sizeof found));
    assert_string_equal(found, contents);
}

static void libraries_are_found_or_named(void **state) {
    (void)state;
    void *library;
    FARPROC function;
    assert_fails(ghal_library_open((const char *[]){"absent.dll", NULL}, &library),
                 GPUHAL_ERROR_UNAVAILABLE, "absent.dll");
    assert_ok(ghal_library_open((const char *[]){"absent.dll", "kernel32.dll", NULL}, &library));
    assert_true(ghal_library_find(library, "GetTickCount", &function));
    assert_false(ghal_library_find(library, "absent", &function));
    ghal_library_close(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_utf8),
        cmocka_unit_test(the_cache_keeps_bytes_and_replaces_an_entry),
        cmocka_unit_test(libraries_are_found_or_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
