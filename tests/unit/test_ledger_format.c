/* Version 1 of a record, byte by byte, which processes of other releases write and read. */
#include "support/allocator_rig.h"
#include "support/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TOTAL = 1000 };

/* Where each field starts. Numbers have the machine's byte order. */
enum {
    VERSION = 8,
    CHECKSUM = 16,
    ID = 24,
    BYTES = 40,
    PROCESS = 48,
    DEVICE = 64,
    LABEL = 288,
    TAKEN = 352,
    RETURNED = 360,
    USAGE_CHECKSUM = 376,
    RECORD_SIZE = 384
};

static uint64_t checksum(const uint8_t *record, size_t start, size_t end) {
    uint64_t value = 0xcbf29ce484222325U;
    for (size_t i = start; i < end; i++)
        value = (value ^ record[i]) * 0x100000001b3U;
    return value;
}

static void put(uint8_t *record, size_t field, uint64_t value) {
    memcpy(record + field, &value, sizeof value);
}

static uint64_t get(const uint8_t *record, size_t field) {
    uint64_t value;
    memcpy(&value, record + field, sizeof value);
    return value;
}

static void check_holder(void *count, const gpuhal_holder *holder) {
    ++*(int *)count;
    assert_int_equal(holder->id, 77);
    assert_int_equal(holder->process, getpid());
    assert_int_equal(holder->bytes, 600);
    assert_int_equal(holder->allocated, 100);
    assert_string_equal(holder->label, "older");
}

static void a_record_of_version_1_is_read(void **state) {
    (void)state;
    uint8_t record[RECORD_SIZE] = "gpuhalL";
    put(record, VERSION, 1);
    put(record, ID, 77);
    put(record, BYTES, 600);
    put(record, PROCESS, (uint64_t)getpid());
    memcpy(record + DEVICE, "gpu:0", sizeof "gpu:0");
    memcpy(record + LABEL, "older", sizeof "older");
    put(record, TAKEN, 150);
    put(record, RETURNED, 50);
    put(record, CHECKSUM, checksum(record, ID, TAKEN));
    put(record, USAGE_CHECKSUM, checksum(record, TAKEN, USAGE_CHECKSUM));
    assert_int_equal(mkdir(scratch_path("read").text, 0700), 0);
    test_path path = scratch_path("read/77.lease");
    save_bytes(path.text, record, sizeof record);
    int file = open(path.text, O_RDONLY);
    assert_int_equal(flock(file, LOCK_EX), 0);

    allocator_rig rig = allocator_rig_open_gpu(scratch_path("read").text, TOTAL);
    assert_int_equal(status_of(&rig, NULL).reserved, 500);
    int count = 0;
    assert_ok(gpuhal_allocator_visit_holders(rig.allocator, NULL, check_holder, &count));
    assert_int_equal(count, 1);
    close(file);
    assert_int_equal(available_on(&rig, NULL), TOTAL);
    allocator_rig_close(&rig);
}

/* As a reader does that knows only a file's first record. */
static uint64_t read_unspent(const char *path) {
    uint8_t record[RECORD_SIZE];
    int file = open(path, O_RDONLY);
    assert_int_not_equal(flock(file, LOCK_SH | LOCK_NB), 0);
    assert_int_equal(read(file, record, sizeof record), sizeof record);
    close(file);
    assert_string_equal((char *)record, "gpuhalL");
    assert_int_equal(get(record, VERSION), 1);
    assert_int_equal(get(record, CHECKSUM), checksum(record, ID, TAKEN));
    assert_int_equal(get(record, USAGE_CHECKSUM), checksum(record, TAKEN, USAGE_CHECKSUM));
    assert_string_equal(path, scratch_path("written/%" PRIu64 ".lease", get(record, ID)).text);
    assert_string_equal((char *)record + DEVICE, "gpu:0");
    return get(record, BYTES) - (get(record, TAKEN) - get(record, RETURNED));
}

static void a_reader_of_version_1_sees_all_that_is_reserved(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open_gpu(scratch_path("written").text, TOTAL);
    uint64_t ids[4];
    for (int i = 0; i < 4; i++) {
        ids[i] = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 50 << i));
        assert_ok(gpuhal_allocator_commit(rig.allocator, ids[i], 1 << i));
    }
    assert_ok(gpuhal_allocator_pass_on(rig.allocator, ids[0]));
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, ids[2]));
    glob_t files;
    assert_int_equal(glob(scratch_path("written/*").text, 0, NULL, &files), 0);
    uint64_t unspent = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        unspent += read_unspent(files.gl_pathv[i]);
    globfree(&files);
    assert_int_equal(unspent, 49 + 98 + 392);
    allocator_rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_of_version_1_is_read),
        cmocka_unit_test(a_reader_of_version_1_sees_all_that_is_reserved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
