/* The ledger between processes on Windows. */
#include "support/allocator_rig.h"
#include "support/gguf_writer.h"

#include "processes.h"

#include <string.h>

enum { TOTAL = 1000, SHARE = 300, RACERS = 8 };

static allocator_rig open_rig(const char *ledger) {
    allocator_rig rig = allocator_rig_open(ledger);
    ADD_BACKEND(&rig, "gpu", GPU(TOTAL));
    return rig;
}

static HANDLE open_semaphore(const char *ledger) {
    return CreateSemaphoreA(NULL, 0, RACERS, ledger + strspn(ledger, "/"));
}

/* Asks for a share, says that it has asked, and waits to be killed. */
static int race(const char *ledger) {
    allocator_rig rig = open_rig(ledger);
    try_reserve(&rig, REQUEST(.bytes = SHARE));
    ReleaseSemaphore(open_semaphore(ledger), 1, NULL);
    Sleep(PATIENCE_MILLISECONDS);
    return 0;
}

static void racers_never_overcommit_and_the_killed_leave_nothing(void **state) {
    (void)state;
    test_path ledger = scratch_path("race");
    allocator_rig rig = open_rig(ledger.text);
    HANDLE asked = open_semaphore(ledger.text);
    HANDLE racers[RACERS];
    for (int i = 0; i < RACERS; i++)
        racers[i] = start("\"%s\" race \"%s\"", own_path(), ledger.text);
    for (int i = 0; i < RACERS; i++)
        assert_int_equal(WaitForSingleObject(asked, PATIENCE_MILLISECONDS), WAIT_OBJECT_0);
    size_t holders = count_holders(&rig, NULL);
    uint64_t available = available_on(&rig, NULL);
    for (int i = 0; i < RACERS; i++) {
        assert_true(TerminateProcess(racers[i], 1));
        await_status(racers[i]);
    }
    assert_int_equal(holders, TOTAL / SHARE);
    assert_int_equal(available, TOTAL % SHARE);
    assert_int_equal(available_on(&rig, NULL), TOTAL);
    allocator_rig_close(&rig);
    CloseHandle(asked);
    remove_ledger("race");
}

static void others_see_what_is_committed_and_released(void **state) {
    (void)state;
    test_path ledger = scratch_path("shared");
    allocator_rig holder = open_rig(ledger.text);
    allocator_rig other = open_rig(ledger.text);
    uint64_t id = reserve_on(&holder, "gpu:0", REQUEST(.bytes = 600));
    assert_ok(gpuhal_allocator_commit(holder.allocator, id, 200));
    assert_int_equal(status_of(&other, NULL).reserved, 400);
    assert_ok(gpuhal_allocator_end_reservation(holder.allocator, id));
    assert_int_equal(available_on(&other, NULL), TOTAL);
    allocator_rig_close(&holder);
    allocator_rig_close(&other);
    remove_ledger("shared");
}

int main(int argc, char **argv) {
    if (argc > 2)
        return race(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racers_never_overcommit_and_the_killed_leave_nothing),
        cmocka_unit_test(others_see_what_is_committed_and_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
