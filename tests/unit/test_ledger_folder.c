/* What can be wrong with the ledger's folder. Two contexts stand for two processes. */
#include "support/allocator_rig.h"
#include "support/sample_model.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOTAL (100 * MIB)

typedef struct pair {
    allocator_rig holder;
    allocator_rig other;
} pair;

static pair open_pair(const char *ledger) {
    return (pair){allocator_rig_open_gpu(ledger, TOTAL), allocator_rig_open_gpu(ledger, TOTAL)};
}

static void close_pair(pair *both) {
    allocator_rig_close(&both->holder);
    allocator_rig_close(&both->other);
}

static void assert_is_shared(const char *ledger) {
    pair both = open_pair(ledger);
    reserve_on(&both.holder, "gpu:0", REQUEST(.bytes = 60 * MIB));
    assert_fails(try_reserve(&both.other, REQUEST(.bytes = 60 * MIB)),
                 GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, "reserved");
    close_pair(&both);
}

static void missing_parents_are_made(void **state) {
    (void)state;
    assert_is_shared(scratch_path("one/two/ledger").text);
}

static void a_folder_of_the_group_is_used_as_it_is(void **state) {
    (void)state;
    test_path folder = fresh_folder();
    assert_int_equal(chmod(folder.text, 0775), 0);
    assert_is_shared(folder.text);
    struct stat facts;
    assert_int_equal(stat(folder.text, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0775);
}

static void a_link_is_followed_even_to_a_folder_that_is_gone(void **state) {
    (void)state;
    test_path folder = fresh_folder();
    test_path link = scratch_path("link");
    assert_int_equal(symlink(folder.text, link.text), 0);
    assert_is_shared(link.text);
    assert_int_equal(rmdir(folder.text), 0);
    assert_is_shared(link.text);
}

typedef enum cleaning { REMOVE_ALL, REMOVE_ONE, EMPTY_FILES, MOVE_AWAY, CLEANINGS } cleaning;

static void clean(const test_path *folder, cleaning how) {
    char pattern[sizeof *folder + 2];
    snprintf(pattern, sizeof pattern, "%s/*", folder->text);
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; how != MOVE_AWAY && i < (how == REMOVE_ONE ? 1 : files.gl_pathc); i++)
        assert_int_equal(
            how == EMPTY_FILES ? truncate(files.gl_pathv[i], 0) : unlink(files.gl_pathv[i]), 0);
    globfree(&files);
    if (how == REMOVE_ALL)
        assert_int_equal(rmdir(folder->text), 0);
    if (how == MOVE_AWAY)
        assert_int_equal(rename(folder->text, fresh_folder().text), 0);
}

typedef enum call { QUERY, LIST, RESERVE, COMMIT, END, ALLOCATE, CALLS } call;

static void make_call(const allocator_rig *rig, call which, uint64_t id) {
    if (which == QUERY)
        available_on(rig, NULL);
    else if (which == LIST)
        count_holders(rig, NULL);
    else if (which == RESERVE)
        assert_int_not_equal(try_reserve(rig, REQUEST(.bytes = TOTAL)), GPUHAL_OK);
    else if (which == COMMIT)
        assert_ok(gpuhal_allocator_commit(rig->allocator, id, 0));
    else if (which == END)
        assert_ok(gpuhal_allocator_end_reservation(rig->allocator, id));
    else
        gpuhal_buffer_release(allocate_on(rig, "gpu:0", 1));
}

static void any_call_publishes_again_what_was_cleaned_away(void **state) {
    (void)state;
    for (cleaning how = 0; how < CLEANINGS; how++) {
        for (call which = 0; which < CALLS; which++) {
            test_path folder = fresh_folder();
            pair both = open_pair(folder.text);
            uint64_t small = reserve_on(&both.holder, "gpu:0", REQUEST(.bytes = MIB));
            uint64_t used = reserve_on(&both.holder, "gpu:0", REQUEST(.bytes = 40 * MIB));
            uint64_t passed = reserve_on(&both.holder, "gpu:0", REQUEST(.bytes = 20 * MIB));
            assert_ok(gpuhal_allocator_commit(both.holder.allocator, used, 5 * MIB));
            assert_ok(gpuhal_allocator_pass_on(both.holder.allocator, passed));
            clean(&folder, how);
            make_call(&both.holder, which, small);
            assert_int_equal(status_of(&both.other, NULL).reserved, (which == END ? 55 : 56) * MIB);
            assert_int_equal(count_holders(&both.other, NULL), which == END ? 2 : 3);
            close_pair(&both);
            assert_int_equal(rmdir(folder.text), 0);
        }
    }
}

static void assert_only_loads_work(const char *ledger, const char *cause) {
    allocator_rig rig = allocator_rig_open_gpu(ledger, TOTAL);
    assert_fails(try_reserve(&rig, REQUEST(.bytes = MIB, .flags = GPUHAL_RESERVE_FALLBACK)),
                 GPUHAL_ERROR_IO, cause);
    assert_int_equal(available_on(&rig, NULL), TOTAL);
    sample_model *sample = sample_mixed();
    gpuhal_buffer *buffer = allocate_on(&rig, "gpu:0", MIB);
    assert_sample_loads(sample, gpuhal_buffer_device(buffer), SAMPLE_LOAD(sample, .flags = 0));
    gpuhal_buffer_release(buffer);
    sample_free(sample);
    allocator_rig_close(&rig);
}

static void an_unusable_folder_fails_a_reservation_and_no_load(void **state) {
    (void)state;
    save_bytes(scratch_path("file").text, "junk", 4);
    assert_only_loads_work(scratch_path("file").text, "Not a directory");
    assert_only_loads_work(scratch_path("file/below").text, "Not a directory");
    test_path folder = fresh_folder();
    assert_int_equal(chmod(folder.text, 0777), 0);
    assert_only_loads_work(folder.text, "can be written by every user");
}

static void what_another_user_owns_is_refused(void **state) {
    (void)state;
    test_path folder = fresh_folder();
    test_path link = scratch_path("foreign");
    if (chown(folder.text, geteuid() + 1, (gid_t)-1) != 0)
        skip_because("only root can give a folder away");
    assert_only_loads_work(folder.text, "belongs to another user");
    assert_int_equal(symlink(fresh_folder().text, link.text), 0);
    assert_int_equal(lchown(link.text, geteuid() + 1, (gid_t)-1), 0);
    assert_only_loads_work(link.text, "another user's link");
}

static void a_folder_that_turns_unusable_is_reported_until_it_is_mended(void **state) {
    (void)state;
    test_path folder = fresh_folder();
    pair both = open_pair(folder.text);
    uint64_t id = reserve_on(&both.holder, "gpu:0", REQUEST(.bytes = 60 * MIB));
    assert_int_equal(chmod(folder.text, 0777), 0);
    assert_fails(try_reserve(&both.holder, REQUEST(.bytes = 1)), GPUHAL_ERROR_IO, "every user");
    assert_fails(gpuhal_allocator_commit(both.holder.allocator, id, MIB), GPUHAL_ERROR_IO,
                 "every user");
    assert_fails(gpuhal_allocator_pass_on(both.holder.allocator, id), GPUHAL_ERROR_IO,
                 "every user");
    assert_int_equal(chmod(folder.text, 0700), 0);
    assert_int_equal(count_holders(&both.holder, NULL), 1);
    assert_int_equal(status_of(&both.other, NULL).reserved, 59 * MIB);
    close_pair(&both);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_parents_are_made),
        cmocka_unit_test(a_folder_of_the_group_is_used_as_it_is),
        cmocka_unit_test(a_link_is_followed_even_to_a_folder_that_is_gone),
        cmocka_unit_test(any_call_publishes_again_what_was_cleaned_away),
        cmocka_unit_test(an_unusable_folder_fails_a_reservation_and_no_load),
        cmocka_unit_test(what_another_user_owns_is_refused),
        cmocka_unit_test(a_folder_that_turns_unusable_is_reported_until_it_is_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
