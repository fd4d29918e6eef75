/* Reservations across processes. Each process has a mock "gpu:0", and the ledger makes them one. */
#include "support/allocator_rig.h"
#include "support/random.h"
#include "support/scratch.h"

#include "core/context.h"
#include "platform/clock.h"
#include "platform/lease.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TOTAL = 1000, PROCESSES = 16, THREADS_EACH = 4, MICROSECOND = 1000, RECORD_SIZE = 384 };

/* In memory that the processes share. */
typedef struct scoreboard {
    atomic_uint held;
    atomic_uint granted;
    atomic_uint faults;
    atomic_uint ready;
} scoreboard;

static scoreboard *board;
static test_path ledger;

static int set_up(void **state) {
    (void)state;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ledger = scratch_path("ledger");
    return board == MAP_FAILED;
}

/* Only an empty folder can be removed, so this shows that nothing was left. */
static int tear_down(void **state) {
    (void)state;
    munmap(board, sizeof *board);
    return rmdir(ledger.text);
}

static allocator_rig open_rig(void) {
    return allocator_rig_open_gpu(ledger.text, TOTAL);
}

static pid_t spawn(void (*body)(allocator_rig *rig)) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(300); /* so that a failed test leaves no process behind */
        allocator_rig rig = open_rig();
        body(&rig);
        _exit(0);
    }
    return child;
}

static void await_success(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void kill_outright(pid_t child) {
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void await_ready(unsigned count) {
    while (board->ready < count)
        ghal_sleep(100 * MICROSECOND);
}

static void hold_briefly(const allocator_rig *rig, unsigned bytes, uint64_t timeout) {
    gpuhal_reservation held = {.struct_size = sizeof held};
    gpuhal_status status = gpuhal_allocator_reserve(
        rig->allocator, REQUEST(.bytes = bytes, .timeout = timeout), &held);
    if (status != GPUHAL_OK) {
        board->faults += timeout || status != GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY;
        return;
    }
    board->granted++;
    board->faults += atomic_fetch_add(&board->held, bytes) + bytes > TOTAL;
    board->faults += gpuhal_allocator_commit(rig->allocator, held.id, bytes / 2) != GPUHAL_OK;
    ghal_sleep(1000 * MICROSECOND);
    board->held -= bytes;
    board->faults += gpuhal_allocator_end_reservation(rig->allocator, held.id) != GPUHAL_OK;
}

static void *race_on_thread(void *rig) {
    unsigned seed = board->ready++;
    await_ready(PROCESSES * THREADS_EACH);
    for (unsigned round = 0; round < 10; round++)
        hold_briefly(rig, 150 + (seed * 37 + round * 101) % 300, round ? 0 : GPUHAL_FOREVER);
    return NULL;
}

static void race_on_threads(allocator_rig *rig) {
    pthread_t threads[THREADS_EACH];
    for (int i = 0; i < THREADS_EACH; i++)
        if (pthread_create(&threads[i], NULL, race_on_thread, rig) != 0)
            _exit(1);
    for (int i = 0; i < THREADS_EACH; i++)
        pthread_join(threads[i], NULL);
}

static void sixteen_processes_never_overcommit(void **state) {
    (void)state;
    allocator_rig rig = open_rig();
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        children[i] = spawn(race_on_threads);
    for (int i = 0; i < PROCESSES; i++)
        await_success(children[i]);
    assert_int_equal(board->faults, 0);
    assert_true(board->granted >= PROCESSES * THREADS_EACH);
    assert_int_equal(available_on(&rig, NULL), TOTAL);
    allocator_rig_close(&rig);
}

static void race_once(allocator_rig *rig) {
    gpuhal_reservation held = {.struct_size = sizeof held};
    if (gpuhal_allocator_reserve(rig->allocator, REQUEST(.bytes = 300), &held) == GPUHAL_OK)
        board->granted++;
    board->ready++;
    await_ready(PROCESSES);
}

static void a_stuck_lock_neither_blocks_nor_overcommits(void **state) {
    (void)state;
    allocator_rig rig = open_rig();
    assert_int_equal(mkdir(ledger.text, S_IRWXU), 0);
    int folder = open(ledger.text, O_RDONLY);
    assert_int_equal(flock(folder, LOCK_EX), 0);
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        children[i] = spawn(race_once);
    for (int i = 0; i < PROCESSES; i++)
        await_success(children[i]);
    assert_in_range(board->granted, 1, 3);
    close(folder);
    assert_int_equal(available_on(&rig, NULL), TOTAL);
    allocator_rig_close(&rig);
}

static void churn(allocator_rig *rig) {
    gpuhal_reservation kept = {.struct_size = sizeof kept};
    gpuhal_reservation brief = {.struct_size = sizeof brief};
    gpuhal_allocator_reserve(rig->allocator, REQUEST(.bytes = 100), &kept);
    for (board->ready++;;) {
        gpuhal_allocator_reserve(rig->allocator, REQUEST(.bytes = 50), &brief);
        gpuhal_allocator_commit(rig->allocator, brief.id, 20);
        gpuhal_allocator_end_reservation(rig->allocator, brief.id);
    }
}

static void holders_killed_at_random_leave_nothing(void **state) {
    (void)state;
    allocator_rig rig = open_rig();
    uint64_t seed = 1;
    for (unsigned round = 1; round <= 40; round++) {
        pid_t child = spawn(churn);
        await_ready(round);
        assert_true(available_on(&rig, NULL) <= TOTAL - 100);
        ghal_sleep(random_next(&seed) % (2000 * MICROSECOND));
        kill_outright(child);
        assert_int_equal(count_holders(&rig, NULL), 0);
        assert_ok(gpuhal_allocator_end_reservation(
            rig.allocator, reserve_on(&rig, "gpu:0", REQUEST(.bytes = TOTAL))));
    }
    allocator_rig_close(&rig);
}

static unsigned count_descriptors_left_to_exec(void) {
    unsigned count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) == 0;
    return count;
}

static void heirs_share_what_is_passed_on(void **state) {
    (void)state;
    unsigned descriptors = count_descriptors_left_to_exec();
    allocator_rig owner = open_rig();
    uint64_t id = reserve_on(&owner, "gpu:0", REQUEST(.bytes = 900));
    assert_int_equal(count_descriptors_left_to_exec(), descriptors);
    assert_ok(gpuhal_allocator_pass_on(owner.allocator, id));
    assert_int_equal(count_descriptors_left_to_exec(), descriptors + 1);

    char ids[64];
    snprintf(ids, sizeof ids, "%" PRIu64, id);
    setenv(GPUHAL_INHERIT_VARIABLE, ids, 1);
    allocator_rig first = open_rig();
    allocator_rig second = open_rig();
    unsetenv(GPUHAL_INHERIT_VARIABLE);
    uint64_t part = reserve_on(&first, "gpu:0", REQUEST(.bytes = 500));
    assert_int_equal(available_on(&owner, NULL), 100);
    assert_int_equal(status_of(&second, NULL).inherited, 400);
    assert_fails(try_reserve(&second, REQUEST(.bytes = 501)), GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                 "has 500 ");

    gpuhal_buffer *reserved = allocate_on(&first, "gpu:0", 200);
    gpuhal_buffer *unreserved = allocate_on(&second, "gpu:0", 300);
    assert_int_equal(status_of(&owner, NULL).reserved, 400);
    assert_ok(gpuhal_allocator_end_reservation(first.allocator, part));
    assert_int_equal(status_of(&owner, NULL).reserved, 400);
    assert_int_equal(available_on(&owner, NULL), 100);
    gpuhal_buffer_release(reserved);
    gpuhal_buffer_release(unreserved);
    assert_int_equal(status_of(&owner, NULL).reserved, 900);

    reserve_on(&first, "gpu:0", REQUEST(.bytes = 500));
    allocator_rig_close(&owner);
    assert_int_equal(available_on(&second, NULL), 500);
    allocator_rig_close(&first);
    allocator_rig_close(&second);
}

static void damage_never_blocks_a_request(void **state) {
    (void)state;
    allocator_rig holder = open_rig();
    allocator_rig rig = open_rig();
    uint64_t id = reserve_on(&holder, "gpu:0", REQUEST(.bytes = 600));
    assert_ok(gpuhal_allocator_pass_on(holder.allocator, id));
    test_path record = scratch_path("ledger/%" PRIu64 ".lease", id);
    struct stat facts;
    assert_int_equal(stat(ledger.text, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0700);
    assert_int_equal(stat(record.text, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0600);

    /* A bad byte voids the record, or in the four last words just what it says is allocated. */
    int file = open(record.text, O_RDWR);
    for (off_t at = 0; at < RECORD_SIZE; at++) {
        char sound;
        assert_int_equal(pread(file, &sound, 1, at), 1);
        assert_int_equal(pwrite(file, &(char){(char)(sound ^ 0x40)}, 1, at), 1);
        assert_int_equal(available_on(&rig, NULL), at < RECORD_SIZE - 32 ? TOTAL : 400);
        assert_int_equal(pwrite(file, &sound, 1, at), 1);
    }
    assert_int_equal(ftruncate(file, 100), 0);
    close(file);
    save_bytes(scratch_path("ledger/1.lease").text, "junk", 4);
    save_bytes(scratch_path("ledger/notes").text, "mine", 4);
    assert_int_equal(mkfifo(scratch_path("ledger/2.lease").text, 0600), 0);
    assert_int_equal(mkdir(scratch_path("ledger/3.lease").text, 0700), 0);
    reserve_on(&rig, "gpu:0", REQUEST(.bytes = TOTAL));
    assert_int_equal(unlink(scratch_path("ledger/notes").text), 0);
    assert_int_equal(unlink(scratch_path("ledger/2.lease").text), 0);
    assert_int_equal(rmdir(scratch_path("ledger/3.lease").text), 0);
    allocator_rig_close(&holder);
    allocator_rig_close(&rig);
}

static void a_runtime_folder_that_is_not_there_is_passed_over(void **state) {
    (void)state;
    char paths[GHAL_MAX_LEASE_FOLDERS][GHAL_PATH_SIZE];
    char without[GHAL_MAX_LEASE_FOLDERS][GHAL_PATH_SIZE];
    char of_logins[64];
    snprintf(of_logins, sizeof of_logins, "/run/user/%u/gpuhal", (unsigned)geteuid());
    unsetenv("XDG_RUNTIME_DIR");
    assert_int_equal(ghal_lease_folder_paths(NULL, without), 2);
    assert_string_equal(without[1], of_logins);
    setenv("XDG_RUNTIME_DIR", ledger.text, 1);
    assert_int_equal(ghal_lease_folder_paths(NULL, paths), 2);
    assert_string_equal(paths[0], without[0]);

    assert_int_equal(mkdir(ledger.text, S_IRWXU), 0);
    assert_int_equal(ghal_lease_folder_paths(NULL, paths), 2);
    assert_string_equal(paths[0], scratch_path("ledger/gpuhal").text);
    assert_string_equal(paths[1], without[0]);
    unsetenv("XDG_RUNTIME_DIR");
}

/* As a context has by default, but not the user's own. */
static allocator_rig open_with_two_folders(const char *first, const char *second) {
    allocator_rig rig = allocator_rig_open_gpu(first, TOTAL);
    ghal_ledger *own = &rig.context->account.ledger;
    snprintf(own->folders[own->folder_count++], GHAL_PATH_SIZE, "%s", second);
    return rig;
}

static void a_login_and_a_service_see_each_other(void **state) {
    (void)state;
    test_path runtime = scratch_path("runtime");
    allocator_rig login = open_with_two_folders(runtime.text, ledger.text);
    allocator_rig service = open_with_two_folders(ledger.text, runtime.text);
    reserve_on(&login, "gpu:0", REQUEST(.bytes = 600));
    reserve_on(&service, "gpu:0", REQUEST(.bytes = 300));
    assert_int_equal(available_on(&login, NULL), 100);
    assert_int_equal(available_on(&service, NULL), 100);

    /* After a logout, the runtime folder is gone and cannot be made again. */
    assert_int_equal(rename(runtime.text, scratch_path("gone").text), 0);
    save_bytes(runtime.text, "junk", 4);
    assert_int_equal(available_on(&login, NULL), 100);
    assert_int_equal(available_on(&service, NULL), 100);
    allocator_rig_close(&login);
    allocator_rig_close(&service);
}

#define LEDGER_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        LEDGER_TEST(sixteen_processes_never_overcommit),
        LEDGER_TEST(a_stuck_lock_neither_blocks_nor_overcommits),
        LEDGER_TEST(holders_killed_at_random_leave_nothing),
        LEDGER_TEST(heirs_share_what_is_passed_on),
        LEDGER_TEST(damage_never_blocks_a_request),
        LEDGER_TEST(a_runtime_folder_that_is_not_there_is_passed_over),
        LEDGER_TEST(a_login_and_a_service_see_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
