/* What reservations take of the host: descriptors, room in files, and work. */
#include "support/allocator_rig.h"
#include "support/process.h"
#include "support/random.h"
#include "support/sample_model.h"

#include "platform/system_files.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define TOTAL (100 * MIB)

/* Returns the limit that it replaces. Lift one on files before asserting, as the output may be
 * going to a file. */
static rlim_t set_limit(int resource, rlim_t value) {
    struct rlimit old;
    assert_int_equal(getrlimit(resource, &old), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){value, old.rlim_max}), 0);
    return old.rlim_cur;
}

static void descriptors_do_not_grow_with_reservations(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig rig = allocator_rig_open_gpu(ledger.text, TOTAL);
    allocator_rig other = allocator_rig_open_gpu(ledger.text, TOTAL);
    process_resources before = process_snapshot();
    reserve_on(&rig, "gpu:0", REQUEST(.bytes = 1));
    size_t for_one = process_snapshot().descriptors;
    rlim_t usual = set_limit(RLIMIT_NOFILE, 256);
    for (int i = 1; i < 300; i++)
        reserve_on(&rig, "gpu:0", REQUEST(.bytes = 1));
    set_limit(RLIMIT_NOFILE, usual);
    assert_int_equal(process_snapshot().descriptors, for_one);
    assert_int_equal(available_on(&other, NULL), TOTAL - 300);
    assert_int_equal(count_holders(&other, NULL), 300);
    allocator_rig_close(&rig);
    allocator_rig_close(&other);
    assert_process_holds(before);
}

static void a_want_of_descriptors_never_grants_memory_twice(void **state) {
    (void)state;
    enum { ENOUGH = 6 };
    test_path ledger = fresh_folder();
    allocator_rig holder = allocator_rig_open_gpu(ledger.text, TOTAL);
    reserve_on(&holder, "gpu:0", REQUEST(.bytes = 60 * MIB));
    for (rlim_t spare = 0; spare <= ENOUGH; spare++) {
        allocator_rig rig = allocator_rig_open_gpu(ledger.text, TOTAL);
        int lowest_free = dup(STDERR_FILENO);
        close(lowest_free);
        rlim_t usual = set_limit(RLIMIT_NOFILE, (rlim_t)lowest_free + spare);
        gpuhal_memory_stats stats = {.struct_size = sizeof stats};
        gpuhal_status seen = gpuhal_allocator_query_memory(rig.allocator, NULL, &stats);
        gpuhal_status too_much = try_reserve(&rig, REQUEST(.bytes = 60 * MIB));
        gpuhal_status enough = try_reserve(&rig, REQUEST(.bytes = 30 * MIB));
        set_limit(RLIMIT_NOFILE, usual);
        assert_int_not_equal(too_much, GPUHAL_OK);
        assert_true(seen == GPUHAL_ERROR_IO || stats.available == 40 * MIB);
        if (enough != GPUHAL_OK)
            assert_fails(enough, GPUHAL_ERROR_IO, "open files");
        assert_true(enough == GPUHAL_OK || spare < ENOUGH);
        assert_int_equal(available_on(&holder, NULL), (enough == GPUHAL_OK ? 10 : 40) * MIB);
        allocator_rig_close(&rig);
    }
    allocator_rig_close(&holder);
}

static volatile sig_atomic_t signal_count;

static void count_signal(int number) {
    (void)number;
    signal_count++;
}

static rlim_t limit_files(rlim_t size) {
    signal_count = 0;
    assert_int_equal(sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
    return set_limit(RLIMIT_FSIZE, size);
}

static void a_load_goes_on_where_no_file_may_be_written(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig rig = allocator_rig_open_gpu(ledger.text, TOTAL);
    sample_model *sample = sample_mixed();
    gpuhal_device *device;
    gpuhal_model *model;
    assert_ok(gpuhal_device_open(rig.context, "gpu:0", &device));
    rlim_t usual = limit_files(0);
    gpuhal_status loaded = gpuhal_model_load(device, SAMPLE_LOAD(sample, .flags = 0), &model);
    gpuhal_status reserved = try_reserve(&rig, REQUEST(.bytes = 1));
    set_limit(RLIMIT_FSIZE, usual);
    assert_int_equal(signal_count, 0);
    assert_fails(reserved, GPUHAL_ERROR_IO, "too large");
    assert_ok(loaded);
    assert_sample_loaded(sample, model, GPUHAL_EXPAND_NONE);
    assert_int_equal(rmdir(ledger.text), 0);
    gpuhal_model_release(model);
    gpuhal_device_release(device);
    sample_free(sample);
    allocator_rig_close(&rig);
}

static void a_file_that_cannot_grow_keeps_what_it_has(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig rig = allocator_rig_open_gpu(ledger.text, TOTAL);
    allocator_rig other = allocator_rig_open_gpu(ledger.text, TOTAL);
    uint64_t first = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 10));
    size_t granted = 1;
    gpuhal_status status;
    rlim_t usual = limit_files(2000);
    while ((status = try_reserve(&rig, REQUEST(.bytes = 10))) == GPUHAL_OK && granted < 100)
        granted++;
    size_t seen = count_holders(&other, NULL);
    set_limit(RLIMIT_FSIZE, 0);
    gpuhal_status committed = gpuhal_allocator_commit(rig.allocator, first, 3);
    set_limit(RLIMIT_FSIZE, usual);
    assert_int_equal(signal_count, 0);
    assert_fails(status, GPUHAL_ERROR_IO, "too large");
    assert_fails(committed, GPUHAL_ERROR_IO, "too large");
    assert_int_equal(seen, granted);
    assert_int_equal(status_of(&other, NULL).reserved, 10 * granted);
    assert_int_equal(status_of(&rig, NULL).reserved, 10 * granted - 3);
    assert_int_equal(status_of(&other, NULL).reserved, 10 * granted - 3);
    allocator_rig_close(&rig);
    allocator_rig_close(&other);
}

static void *allocate_counted(void *total, size_t size, size_t alignment) {
    *(uint64_t *)total += size;
    void *memory = NULL;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void release_counted(void *total, void *memory) {
    (void)total;
    free(memory);
}

/* Zero where the system does not count them. */
static uint64_t count_reads_and_writes(void) {
    char text[GHAL_SYSTEM_TEXT_SIZE];
    ghal_system_text("/proc", "self/io", text, sizeof text);
    return ghal_system_amount(text, "syscr", 1, 0) + ghal_system_amount(text, "syscw", 1, 0);
}

typedef struct work {
    uint64_t bytes_allocated;
    uint64_t reads_and_writes;
} work;

enum { FEW = 40, MANY = 10 * FEW };

/* Two contexts take turns, so that each also has the other's to read. */
static work reserve_and_end(size_t count) {
    test_path ledger = fresh_folder();
    work done = {0};
    allocator_rig rigs[2] = {{0}};
    for (int i = 0; i < 2; i++) {
        assert_ok(gpuhal_context_create(
            GPUHAL_DESC(gpuhal_context_desc, .thread_count = 1, .ledger_directory = ledger.text,
                        .flags = GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS,
                        .host_allocator = {.allocate = allocate_counted,
                                           .release = release_counted,
                                           .user = &done.bytes_allocated}),
            &rigs[i].context));
        assert_ok(gpuhal_allocator_create(rigs[i].context, NULL, &rigs[i].allocator));
        ADD_BACKEND(&rigs[i], "gpu", GPU(TOTAL));
    }
    done.bytes_allocated = 0;
    uint64_t before = count_reads_and_writes();
    uint64_t ids[MANY];
    for (size_t i = 0; i < count; i++)
        ids[i] = reserve_on(&rigs[i % 2], "gpu:0", REQUEST(.bytes = 1));
    for (size_t i = 0; i < count; i++)
        assert_ok(gpuhal_allocator_end_reservation(rigs[i % 2].allocator, ids[i]));
    done.reads_and_writes = count_reads_and_writes() - before;
    allocator_rig_close(&rigs[0]);
    allocator_rig_close(&rigs[1]);
    return done;
}

static void ten_times_the_reservations_are_ten_times_the_work(void **state) {
    (void)state;
    work few = reserve_and_end(FEW);
    work many = reserve_and_end(MANY);
    assert_in_range(many.bytes_allocated, 1, 12 * few.bytes_allocated);
    assert_in_range(many.reads_and_writes, 0, 12 * few.reads_and_writes);
}

typedef struct booking {
    uint64_t id;
    uint64_t bytes;
    uint64_t committed;
} booking;

enum { BOOKINGS = 50 };

static void match_booking(void *user, const gpuhal_holder *holder) {
    const booking *bookings = user;
    const booking *own = &bookings[holder->bytes % BOOKINGS];
    assert_int_equal(holder->id, own->id);
    assert_int_equal(holder->bytes, own->bytes);
    assert_int_equal(holder->allocated, own->committed);
}

static void others_see_each_of_many_as_they_come_and_go(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig rig = allocator_rig_open_gpu(ledger.text, TOTAL);
    allocator_rig other = allocator_rig_open_gpu(ledger.text, TOTAL);
    booking bookings[BOOKINGS] = {{0}};
    uint64_t seed = 1;
    for (int step = 0; step < 600; step++) {
        uint64_t bytes = BOOKINGS + random_next(&seed) % 1000;
        uint64_t choice = random_next(&seed) % 8;
        booking *own = &bookings[bytes % BOOKINGS];
        if (!own->id) {
            *own = (booking){reserve_on(&rig, "gpu:0", REQUEST(.bytes = bytes)), bytes};
        } else if (choice == 0) {
            assert_ok(gpuhal_allocator_pass_on(rig.allocator, own->id));
        } else if (choice < 4) {
            own->committed = bytes % own->bytes;
            assert_ok(gpuhal_allocator_commit(rig.allocator, own->id, own->committed));
        } else {
            assert_ok(gpuhal_allocator_end_reservation(rig.allocator, own->id));
            *own = (booking){0};
        }
        uint64_t reserved = 0;
        size_t count = 0;
        for (int i = 0; i < BOOKINGS; i++) {
            reserved += bookings[i].bytes - bookings[i].committed;
            count += bookings[i].id != 0;
        }
        const allocator_rig *viewer = step % 3 ? &other : &rig;
        assert_int_equal(status_of(viewer, NULL).reserved, reserved);
        assert_int_equal(count_holders(viewer, NULL), count);
        assert_ok(gpuhal_allocator_visit_holders(viewer->allocator, NULL, match_booking, bookings));
    }
    allocator_rig_close(&rig);
    allocator_rig_close(&other);
    assert_int_equal(rmdir(ledger.text), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_times_the_reservations_are_ten_times_the_work),
        cmocka_unit_test(others_see_each_of_many_as_they_come_and_go),
        cmocka_unit_test(a_want_of_descriptors_never_grants_memory_twice),
        cmocka_unit_test(a_load_goes_on_where_no_file_may_be_written),
        cmocka_unit_test(a_file_that_cannot_grow_keeps_what_it_has),
        cmocka_unit_test(descriptors_do_not_grow_with_reservations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
