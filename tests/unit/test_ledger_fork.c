/* A forked child has a copy of its parent's reservations, and no part in them. */
#include "support/allocator_rig.h"
#include "support/scratch.h"

#include "core/context.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TOTAL = 1000, PATIENCE_SECONDS = 60 };

static void await_success(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool names_the_fork(gpuhal_status status) {
    return status == GPUHAL_ERROR_UNAVAILABLE && strstr(gpuhal_last_error(), "fork");
}

static int use_and_release(const allocator_rig *rig, uint64_t id, gpuhal_buffer *buffer) {
    alarm(PATIENCE_SECONDS);
    gpuhal_allocator *allocator = rig->allocator;
    gpuhal_reservation held = {.struct_size = sizeof held};
    gpuhal_memory_stats stats = {.struct_size = sizeof stats};
    gpuhal_device_list *list;
    bool refused =
        names_the_fork(gpuhal_allocator_reserve(allocator, REQUEST(.bytes = 1), &held)) &&
        names_the_fork(gpuhal_allocator_query_memory(allocator, NULL, &stats)) &&
        names_the_fork(gpuhal_allocator_query_memory(allocator, "gpu:0", &stats)) &&
        names_the_fork(gpuhal_allocator_device_list_create(allocator, 0, &list)) &&
        names_the_fork(gpuhal_allocator_commit(allocator, id, 1)) &&
        names_the_fork(gpuhal_allocator_pass_on(allocator, id)) &&
        names_the_fork(gpuhal_allocator_end_reservation(allocator, id));
    gpuhal_buffer_release(buffer);
    gpuhal_allocator_release(allocator);
    gpuhal_context_release(rig->context);
    return !refused;
}

static void a_child_neither_hangs_nor_touches_the_records(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig rig = allocator_rig_open_gpu(ledger.text, TOTAL);
    allocator_rig other = allocator_rig_open_gpu(ledger.text, TOTAL);
    uint64_t id = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 400));
    gpuhal_buffer *buffer = allocate_on(&rig, "gpu:0", 100);

    /* As another thread would hold them, in the middle of a decision. */
    ghal_account *account = &rig.context->account;
    pthread_mutex_lock(&account->deciding);
    pthread_mutex_lock(&account->lock);
    pid_t child = fork();
    if (child == 0)
        _exit(use_and_release(&rig, id, buffer));
    pthread_mutex_unlock(&account->lock);
    pthread_mutex_unlock(&account->deciding);
    await_success(child);

    assert_int_equal(status_of(&other, NULL).reserved, 300);
    gpuhal_buffer_release(buffer);
    allocator_rig_close(&rig);
    allocator_rig_close(&other);
}

/* Emulators accept the advice and ignore it. */
static bool can_keep_a_mapping_from_a_child(void) {
#ifdef MADV_DONTFORK
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(madvise(page, 1, MADV_DONTFORK), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(msync(page, 1, MS_ASYNC) == 0);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    munmap(page, 1);
    return status == 0;
#else
    return false;
#endif
}

/* The holder exits, and leaves a child that lives until the returned descriptor is closed. */
static int start_holder_with_child(const char *ledger, pid_t *holder) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    *holder = fork();
    if (*holder == 0) {
        close(ends[1]);
        allocator_rig rig = allocator_rig_open_gpu(ledger, TOTAL);
        gpuhal_status status = try_reserve(&rig, REQUEST(.bytes = 600));
        _exit(fork() == 0 ? (int)read(ends[0], &(char){0}, 1) : (int)status);
    }
    close(ends[0]);
    return ends[1];
}

static void assert_ends_with_its_holder(bool is_reaped) {
    test_path ledger = fresh_folder();
    pid_t holder;
    int lifeline = start_holder_with_child(ledger.text, &holder);
    siginfo_t ending;
    assert_int_equal(waitid(P_PID, (id_t)holder, &ending, WEXITED | (is_reaped ? 0 : WNOWAIT)), 0);
    assert_int_equal(ending.si_status, 0);
    allocator_rig other = allocator_rig_open_gpu(ledger.text, TOTAL);
    uint64_t available = available_on(&other, NULL);
    close(lifeline);
    if (!is_reaped)
        await_success(holder);
    assert_int_equal(available, TOTAL);
    allocator_rig_close(&other);
}

static void a_child_does_not_keep_its_parents_records_alive(void **state) {
    (void)state;
    assert_ends_with_its_holder(true);
}

/* Its id then tells nothing, as it never does to a process in another container. */
static void nor_while_the_parent_waits_to_be_reaped(void **state) {
    (void)state;
    if (!can_keep_a_mapping_from_a_child())
        skip_because("this system gives a child all of its parent's locks");
    assert_ends_with_its_holder(false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_does_not_keep_its_parents_records_alive),
        cmocka_unit_test(nor_while_the_parent_waits_to_be_reaped),
        cmocka_unit_test(a_child_neither_hangs_nor_touches_the_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
