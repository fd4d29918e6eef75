/* Files that must open, however unusual. */
#include "platform/numbers.h"
#include "support/gguf_check.h"
#include "support/random.h"
#include "support/weights.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_two_tensors_survive(gguf_writer writer) {
    gguf_writer options = writer;
    gguf_add_string(&writer, "general.name", "two");
    add_named(&writer, "first");
    add_named(&writer, "second");
    gpuhal_gguf *file = open_written(&writer);
    const gpuhal_gguf_info *info = gpuhal_gguf_get_info(file);
    assert_int_equal(info->version, options.version ? options.version : 3);
    assert_int_equal(info->alignment, options.alignment ? options.alignment : 32);
    assert_int_equal(info->big_endian, options.big_endian);
    assert_named(file, "first");
    assert_named(file, "second");
    gpuhal_gguf_release(file);
}

/* Byte for byte from the specification, so that the writer and the reader cannot agree on a slip.
 */
static void a_file_spelled_out_opens(void **state) {
    (void)state;
    static const char bytes[] = "GGUF\3\0\0\0"
                                "\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"
                                "\1\0\0\0\0\0\0\0k\2\0\0\0\x34\x12"
                                "\1\0\0\0\0\0\0\0t\1\0\0\0\2\0\0\0\0\0\0\0\x18\0\0\0"
                                "\0\0\0\0\0\0\0\0"
                                "........................hi";
    gpuhal_gguf *file = NULL;
    assert_ok(gpuhal_gguf_open_with(GPUHAL_DESC(gpuhal_gguf_desc, .source = GPUHAL_GGUF_FROM_MEMORY,
                                                .memory = bytes, .memory_size = sizeof bytes - 1),
                                    &file));
    char data[3] = {0};
    assert_int_equal(gpuhal_gguf_find(file, "k")->as.u64, 0x1234);
    assert_int_equal(gpuhal_gguf_get_info(file)->header_size, 72);
    assert_ok(gpuhal_gguf_read_tensor(file, gpuhal_gguf_tensor_at(file, 0), data, 0, 2));
    assert_string_equal(data, "hi");
    gpuhal_gguf_release(file);
}

static void any_alignment_padded_or_not(void **state) {
    (void)state;
    const uint32_t alignments[] = {1, 8, 24, 32, 64, 4096, 1 << 21};
    for (size_t i = 0; i < 2 * GHAL_COUNT(alignments); i++)
        assert_two_tensors_survive(
            (gguf_writer){.alignment = alignments[i / 2], .unpadded = i % 2});
}

static void every_version_in_either_byte_order(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 6; i++)
        assert_two_tensors_survive((gguf_writer){.version = 1 + i / 2, .big_endian = i % 2});
}

static void tensors_out_of_order_with_gaps_and_trailing_bytes(void **state) {
    (void)state;
    const char *names[] = {"a", "bb", "ccc", "dddd", "eeeee"};
    const uint64_t offsets[] = {4096, 64, 640, 96, 320};
    gguf_writer writer = {0};
    for (size_t i = 0; i < GHAL_COUNT(names); i++) {
        gguf_record record = named_record(names[i]);
        record.placed = true;
        record.offset = offsets[i];
        gguf_add_tensor(&writer, &record);
    }
    writer.data_size += 10000;
    gpuhal_gguf *file = open_written(&writer);
    for (size_t i = 0; i < GHAL_COUNT(names); i++) {
        assert_named(file, names[i]);
        assert_string_equal(gpuhal_gguf_tensor_at(file, i)->name.data, names[i]);
    }
    gpuhal_gguf_release(file);
}

static void even_gaps_are_not_taken_for_a_fork(void **state) {
    (void)state;
    for (uint64_t growth = 0; growth < 2; growth++) {
        gguf_writer writer = {0};
        for (uint64_t i = 0; i < 4; i++) {
            char name[] = {(char)('a' + i), 0};
            gguf_add_tensor(&writer,
                            &(gguf_record){name, GPUHAL_TYPE_Q8_0, 2, {512, 1 + growth * i}});
            writer.data_size += 64;
        }
        assert_ok(try_written(&writer));
    }
}

static void no_tensors_and_no_keys(void **state) {
    (void)state;
    for (int unpadded = 0; unpadded < 2; unpadded++) {
        gpuhal_gguf *file = open_written(&(gguf_writer){.unpadded = unpadded});
        assert_int_equal(gpuhal_gguf_get_info(file)->file_size, unpadded ? 24 : 32);
        assert_null(gpuhal_gguf_tensor_at(file, 0));
        assert_null(gpuhal_gguf_find_tensor(file, "a"));
        assert_null(gpuhal_gguf_find(file, "a"));
        gpuhal_gguf_release(file);
    }
}

static void empty_tensors_and_scalars(void **state) {
    (void)state;
    gguf_writer writer = {.unpadded = true};
    gguf_add_tensor(&writer, &(gguf_record){"no rows", GPUHAL_TYPE_Q4_K, 2, {256, 0}});
    gguf_add_tensor(&writer, &(gguf_record){"scalar", GPUHAL_TYPE_F32, 0});
    add_named(&writer, "full");
    uint64_t end = writer.data_size;
    gguf_add_tensor(&writer, &(gguf_record){"no columns", GPUHAL_TYPE_F16, 2, {0, 7}});
    writer.data_size = end; /* the last tensor points past the file's end */
    gpuhal_gguf *file = open_written(&writer);
    assert_int_equal(gpuhal_gguf_find_tensor(file, "no rows")->size, 0);
    assert_int_equal(gpuhal_gguf_find_tensor(file, "scalar")->size, 4);
    assert_ok(gpuhal_gguf_read_tensor(file, gpuhal_gguf_find_tensor(file, "no columns"), 0, 0, 0));
    assert_named(file, "full");
    gpuhal_gguf_release(file);
}

static void long_names_and_trailing_nuls(void **state) {
    (void)state;
    char name[200] = {0};
    memset(name, 'n', sizeof name - 1);
    gguf_writer writer = {.key_count = 1};
    gguf_put_string(&writer, "key\0", 5);
    gguf_put_integer(&writer, GPUHAL_GGUF_U32, GPUHAL_GGUF_U8);
    gguf_put_integer(&writer, GPUHAL_GGUF_U8, 7);
    add_named(&writer, name);
    gguf_record terminated = named_record("terminated");
    terminated.name_size = sizeof "terminated";
    gguf_add_tensor(&writer, &terminated);
    gpuhal_gguf *file = open_written(&writer);
    assert_named(file, name);
    assert_named(file, "terminated");
    assert_int_equal(gpuhal_gguf_tensor_at(file, 1)->name.size, strlen("terminated"));
    assert_int_equal(gpuhal_gguf_find(file, "key")->as.u64, 7);
    gpuhal_gguf_release(file);
}

static void tensors_past_4_gib_and_odd_rows(void **state) {
    (void)state;
    gguf_writer writer = {0};
    gguf_add_tensor(&writer, &(gguf_record){"odd", GPUHAL_TYPE_Q6_K, 2, {256, 32001}});
    gguf_add_tensor(&writer, &(gguf_record){"3 GiB", GPUHAL_TYPE_F16, 2, {49152, 32768}});
    gguf_add_tensor(&writer, &(gguf_record){"5 GiB", GPUHAL_TYPE_F32, 3, {32768, 8192, 5}});
    add_named(&writer, "beyond");
    gpuhal_gguf *file = open_written(&writer);
    assert_int_equal(gpuhal_gguf_find_tensor(file, "odd")->size, 32001 * 210);
    assert_int_equal(gpuhal_gguf_find_tensor(file, "3 GiB")->size, UINT64_C(3) << 30);
    assert_int_equal(gpuhal_gguf_find_tensor(file, "5 GiB")->size, UINT64_C(5) << 30);
    assert_named(file, "beyond");
    gpuhal_gguf_release(file);
}

static void every_type_packs_tightly(void **state) {
    (void)state;
    gguf_writer writer = {0};
    for (int id = 0; id < 64; id++) {
        const gpuhal_type_info *info = gpuhal_type_get_info((gpuhal_type)id);
        if (info)
            gguf_add_tensor(&writer, &(gguf_record){info->name, info->type, 2, {512, 3}});
    }
    gpuhal_gguf *file = open_written(&writer);
    enum { TYPES = WEIGHT_TYPE_COUNT GPUHAL_PLAIN_TYPES(WEIGHT_TYPE_PLUS_ONE) };
    assert_int_equal(gpuhal_gguf_get_info(file)->tensor_count, TYPES);
    for (size_t i = 0; i < TYPES; i++)
        assert_ok(gpuhal_gguf_check_tensor(file, gpuhal_gguf_tensor_at(file, i)));
    assert_int_equal(gpuhal_gguf_find_tensor(file, "Q8_1")->size, 48 * 36);
    assert_int_equal(gpuhal_gguf_find_tensor(file, "I2_S")->size, 512 * 3 / 4 + 32);
    gpuhal_gguf_release(file);
}

typedef struct swap_case {
    gpuhal_type type;
    size_t width;
    size_t field_count;
    size_t fields[2];
} swap_case;

static void assert_reads_little_endian(const swap_case *layout) {
    enum { BLOCKS = 3, ROOM = BLOCKS * 256 };
    const gpuhal_type_info *info = gpuhal_type_get_info(layout->type);
    size_t size = BLOCKS * info->block_bytes;
    uint8_t little[ROOM] = {0};
    uint8_t big[ROOM];
    random_bytes(&(uint64_t){layout->type}, little, size);
    memcpy(big, little, size);
    for (size_t block = 0; block < size; block += info->block_bytes)
        for (size_t i = 0; i < layout->field_count * layout->width; i++) {
            size_t field = block + layout->fields[i / layout->width];
            big[field + i % layout->width] = little[field + layout->width - 1 - i % layout->width];
        }
    gguf_writer writer = {.big_endian = true};
    gguf_add_tensor(&writer,
                    &(gguf_record){"w", info->type, 2, {info->block_weights, BLOCKS}, big});
    gpuhal_gguf *file = open_written(&writer);
    for (size_t cut = 0; 2 * cut < size; cut++) {
        uint8_t found[ROOM];
        assert_ok(gpuhal_gguf_read_tensor(file, gpuhal_gguf_tensor_at(file, 0), found, cut,
                                          size - 2 * cut));
        assert_memory_equal(found, little + cut, size - 2 * cut);
    }
    gpuhal_gguf_release(file);
}

static void big_endian_blocks_are_swapped(void **state) {
    (void)state;
    const swap_case cases[] = {
        {GPUHAL_TYPE_F32, 4, 1},
        {GPUHAL_TYPE_F16, 2, 1},
        {GPUHAL_TYPE_BF16, 2, 1},
        {GPUHAL_TYPE_F64, 8, 1},
        {GPUHAL_TYPE_I16, 2, 1},
        {GPUHAL_TYPE_I32, 4, 1},
        {GPUHAL_TYPE_I64, 8, 1},
        {GPUHAL_TYPE_Q1_0, 2, 1},
        {GPUHAL_TYPE_Q4_0, 2, 1},
        {GPUHAL_TYPE_Q8_0, 2, 1},
        {GPUHAL_TYPE_Q4_K, 2, 2, {0, 2}},
        {GPUHAL_TYPE_Q6_K, 2, 1, {208}},
        {GPUHAL_TYPE_TQ2_0, 2, 1, {64}},
        {GPUHAL_TYPE_MXFP4},
        {GPUHAL_TYPE_NVFP4},
        {GPUHAL_TYPE_I8},
    };
    for (size_t i = 0; i < GHAL_COUNT(cases); i++)
        assert_reads_little_endian(&cases[i]);
}

static void odd_paths_links_and_read_only_files(void **state) {
    (void)state;
    gguf_writer writer = {0};
    add_named(&writer, "w");
    test_path path = save_as(&writer, "mod\xc3\xa8le \xe6\xa8\xa1 100%s.bin");
    test_path link = scratch_path("link");
    assert_int_equal(chmod(path.text, 0444), 0);
    assert_int_equal(symlink(path.text, link.text), 0);
    for (int i = 0; i < 2; i++) {
        gpuhal_gguf *file = open_path(i ? link.text : path.text);
        assert_string_equal(gpuhal_gguf_shard_path(file, 0), i ? link.text : path.text);
        assert_named(file, "w");
        gpuhal_gguf_release(file);
    }
}

static void a_descriptor_is_left_alone(void **state) {
    (void)state;
    gguf_writer writer = {0};
    add_named(&writer, "w");
    test_path path = save_as(&writer, "model.gguf");
    int fd = open(path.text, O_RDONLY);
#ifndef _WIN32 /* whose open keeps a file from being deleted */
    assert_int_equal(unlink(path.text), 0);
#endif
    assert_int_equal(lseek(fd, 5, SEEK_SET), 5);
    gpuhal_gguf *file = NULL;
    assert_ok(gpuhal_gguf_open_with(
        GPUHAL_DESC(gpuhal_gguf_desc, .source = GPUHAL_GGUF_FROM_FD, .fd = fd), &file));
    assert_int_equal(lseek(fd, 0, SEEK_CUR), 5);
    assert_int_equal(close(fd), 0);
    gpuhal_gguf_release(gpuhal_gguf_retain(file));
    assert_named(file, "w");
    gpuhal_gguf_release(file);
}

static void a_file_on_tmpfs_opens(void **state) {
    (void)state;
    char path[] = "/dev/shm/gpuhal-test-XXXXXX";
    int fd = mkstemp(path);
    if (fd < 0)
        skip_because("/dev/shm is not writable");
    close(fd);
    gguf_writer writer = {0};
    add_named(&writer, "w");
    gguf_save(&writer, path);
    gguf_writer_free(&writer);
    gpuhal_gguf *file = NULL;
    gpuhal_status status = gpuhal_gguf_open(path, &file);
    unlink(path);
    assert_ok(status);
    assert_named(file, "w");
    gpuhal_gguf_release(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_spelled_out_opens),
        cmocka_unit_test(any_alignment_padded_or_not),
        cmocka_unit_test(every_version_in_either_byte_order),
        cmocka_unit_test(tensors_out_of_order_with_gaps_and_trailing_bytes),
        cmocka_unit_test(even_gaps_are_not_taken_for_a_fork),
        cmocka_unit_test(no_tensors_and_no_keys),
        cmocka_unit_test(empty_tensors_and_scalars),
        cmocka_unit_test(long_names_and_trailing_nuls),
        cmocka_unit_test(tensors_past_4_gib_and_odd_rows),
        cmocka_unit_test(every_type_packs_tightly),
        cmocka_unit_test(big_endian_blocks_are_swapped),
        cmocka_unit_test(odd_paths_links_and_read_only_files),
        cmocka_unit_test(a_descriptor_is_left_alone),
        cmocka_unit_test(a_file_on_tmpfs_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
