/* The platform's files, which the reader and the loader stand on. */
#include "platform/file.h"
#include "support/check.h"
#include "support/random.h"
#include "support/scratch.h"

#include <stdalign.h>
#include <unistd.h>

enum { SIZE = 3 * GHAL_DIRECT_ALIGNMENT + 100 };

typedef struct sample {
    test_path path;
    ghal_file file;
    uint8_t bytes[SIZE];
} sample;

static void open_sample(sample *it) {
    it->path = scratch_path("sample");
    random_bytes(&(uint64_t){1}, it->bytes, SIZE);
    save_bytes(it->path.text, it->bytes, SIZE);
    assert_ok(ghal_file_open(it->path.text, "the sample", &it->file));
    assert_int_equal(it->file.size, SIZE);
}

static void a_mapping_starts_anywhere_and_outlives_the_file(void **state) {
    (void)state;
    sample it;
    ghal_mapping mapping;
    open_sample(&it);
    assert_fails(ghal_file_map(&it.file, 1, SIZE, &mapping), GPUHAL_ERROR_BAD_FILE, "truncated");
    assert_ok(ghal_file_map(&it.file, 5001, SIZE - 5001, &mapping));
    ghal_file_close(&it.file);
    assert_memory_equal(mapping.data, it.bytes + 5001, SIZE - 5001);
    ghal_file_unmap(&mapping);
    assert_null(mapping.base);
}

static void a_direct_file_reads_the_unaligned_end(void **state) {
    (void)state;
    sample it;
    ghal_file direct;
    open_sample(&it);
    assert_int_equal(unlink(it.path.text), 0);
    bool has_direct = ghal_file_open_direct(&it.file, &direct);
    uint8_t byte = 0;
    assert_ok(ghal_file_read(&it.file, &byte, 1, 1)); /* the original stays buffered */
    assert_int_equal(byte, it.bytes[1]);
    ghal_file_close(&it.file);
    if (!has_direct)
        skip_because("the temporary folder has no direct I/O");
    static alignas(GHAL_DIRECT_ALIGNMENT) uint8_t found[4 * GHAL_DIRECT_ALIGNMENT];
    assert_ok(ghal_file_read_at_least(&direct, found, 0, SIZE, sizeof found));
    assert_memory_equal(found, it.bytes, SIZE);
    assert_fails(ghal_file_read_at_least(&direct, found, 0, SIZE + 1, sizeof found),
                 GPUHAL_ERROR_BAD_FILE, "the sample was truncated");
    ghal_file_close(&direct);
}

static void the_cached_share_tells_written_pages_from_a_hole(void **state) {
    (void)state;
    const uint64_t hole = 64 << 20;
    sample it;
    open_sample(&it);
    assert_int_equal(truncate(it.path.text, (off_t)(2 * hole)), 0);
    assert_true(ghal_file_cached_share(&it.file, 0, SIZE) == 1);
    double share = ghal_file_cached_share(&it.file, hole, hole);
    ghal_file_close(&it.file);
    if (share == 1)
        skip_because("this system reports every page as cached");
    assert_true(share == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_starts_anywhere_and_outlives_the_file),
        cmocka_unit_test(a_direct_file_reads_the_unaligned_end),
        cmocka_unit_test(the_cached_share_tells_written_pages_from_a_hole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
