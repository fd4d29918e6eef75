/* What a backend with GPUHAL_BACKEND_DRIVER is kept from doing, while the host has another thread.
 */
#include "platform/clock.h"
#include "platform/driver_guard.h"
#include "platform/library.h"
#include "platform/thread.h"
#include "support/mock_rig.h"

#include <gpuhal/backend.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void (*start_rudely)(void);
static int (*count_divisions)(void);
static atomic_int hosts_signals;
static pthread_barrier_t step;

#if defined(__SANITIZE_THREAD__)
/* TSan cannot see the loader's lock, so it excuses a library's name in dl_iterate_phdr, but not the
 * zero that ends it. That shows when the name's length is a multiple of eight. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) {
    return "race_top:strstr";
}
#endif

static void hosts_handler(int number) {
    (void)number;
    hosts_signals++;
}

static void (*handler_of(int number))(int) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    return action.sa_handler;
}

static void *change_the_host(void *unused) {
    pthread_barrier_wait(&step);
    signal(SIGUSR1, hosts_handler);
    setenv("SET_BY_THE_HOST", "1", 1);
    pthread_barrier_wait(&step);
    return unused;
}

static void load_driver(void) {
    void *library;
    assert_ok(ghal_library_open((const char *const[]){RUDE_DRIVER, NULL}, &library));
    assert_true(ghal_library_find(library, "start_rudely", &start_rudely));
    assert_true(ghal_library_find(library, "count_divisions", &count_divisions));
    ghal_library_close(library);
}

static gpuhal_status start(void *user, gpuhal_context *context, void **backend, uint32_t *count) {
    (void)user, (void)context, (void)backend;
    load_driver();
    start_rudely();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    /* The host's other threads need its handlers before the call ends. */
    for (int i = 0; i < 60000 && handler_of(SIGTERM) != hosts_handler; i++)
        ghal_sleep(1000000);
    *count = 0;
    return handler_of(SIGTERM) == hosts_handler
               ? gpuhal_fail(GPUHAL_ERROR_UNAVAILABLE, "it has no device")
               : gpuhal_fail(GPUHAL_ERROR_BACKEND, "SIGTERM is still the driver's");
}

static gpuhal_status refuse_default(void *user) {
    ++*(int *)user;
    return gpuhal_fail(GPUHAL_ERROR_UNAVAILABLE, "it is rude");
}

static void never_called(void) {
    fail();
}

#define UNUSED(type, slot) .slot = (__typeof__((type){0}.slot))never_called

static gpuhal_context *context_with_driver(int *default_checks) {
    gpuhal_context *context = bare_context();
    assert_ok(gpuhal_backend_register(
        context,
        GPUHAL_DESC(
            gpuhal_backend_desc, .name = "rude", .flags = GPUHAL_BACKEND_DRIVER,
            .user = default_checks, .check_default = refuse_default, .start = start,
            UNUSED(gpuhal_backend_desc, stop), UNUSED(gpuhal_backend_desc, describe),
            UNUSED(gpuhal_backend_desc, open),
            .device = GPUHAL_DESC(gpuhal_device_vtable, UNUSED(gpuhal_device_vtable, close),
                                  UNUSED(gpuhal_device_vtable, create_buffer),
                                  UNUSED(gpuhal_device_vtable, create_kernel),
                                  UNUSED(gpuhal_device_vtable, create_queue),
                                  UNUSED(gpuhal_device_vtable, create_event)),
            .buffer = GPUHAL_DESC(gpuhal_buffer_vtable, UNUSED(gpuhal_buffer_vtable, destroy)),
            .kernel = GPUHAL_DESC(gpuhal_kernel_vtable, UNUSED(gpuhal_kernel_vtable, destroy)),
            .queue =
                GPUHAL_DESC(gpuhal_queue_vtable, UNUSED(gpuhal_queue_vtable, destroy),
                            UNUSED(gpuhal_queue_vtable, run), UNUSED(gpuhal_queue_vtable, record),
                            UNUSED(gpuhal_queue_vtable, wait), UNUSED(gpuhal_queue_vtable, finish)),
            .event = GPUHAL_DESC(gpuhal_event_vtable, UNUSED(gpuhal_event_vtable, destroy),
                                 UNUSED(gpuhal_event_vtable, wait)))));
    return context;
}

static void a_backend_that_is_no_default_is_not_started(void **state) {
    (void)state;
    int checks = 0;
    gpuhal_context *context = context_with_driver(&checks);
    gpuhal_device_list *list;
    assert_fails(gpuhal_device_open(context, NULL, &(gpuhal_device *){0}), GPUHAL_ERROR_NOT_FOUND,
                 "rude is used only when named: it is rude");
    assert_ok(gpuhal_device_list_create(context, NULL, 0, &list));
    assert_int_equal(checks, 1);
    assert_null(start_rudely);
    gpuhal_device_list_release(list);
    gpuhal_context_release(context);
}

static void only_the_drivers_changes_are_undone(void **state) {
    (void)state;
    signal(SIGTERM, hosts_handler);
    setenv("RUDELY_CHANGED", "host", 1);
    setenv("RUDELY_REMOVED", "host", 1);
    void (*division)(int) = handler_of(SIGFPE);
    stack_t before;
    stack_t after;
    sigaltstack(NULL, &before);
    pthread_t other;
    pthread_barrier_init(&step, NULL, 2);
    assert_int_equal(pthread_create(&other, NULL, change_the_host, NULL), 0);

    gpuhal_context *context = context_with_driver(&(int){0});
    assert_fails(gpuhal_context_probe_backend(context, "rude"), GPUHAL_ERROR_UNAVAILABLE,
                 "no device");
    gpuhal_context_release(context);
    pthread_join(other, NULL);
    pthread_barrier_destroy(&step);

    sigaltstack(NULL, &after);
    assert_ptr_equal(after.ss_sp, before.ss_sp);
    assert_true(handler_of(SIGFPE) == division);
    assert_true(handler_of(SIGUSR1) == hosts_handler);
    assert_null(getenv("RUDELY_ADDED"));
    assert_string_equal(getenv("RUDELY_CHANGED"), "host");
    assert_string_equal(getenv("RUDELY_REMOVED"), "host");
    assert_string_equal(getenv("SET_BY_THE_HOST"), "1");
}

/* As the processor would report it, but with no instruction to skip. */
static void *divide_by_zero(void *gate) {
    if (gate)
        pthread_barrier_wait(gate);
    siginfo_t info = {.si_signo = SIGFPE, .si_code = FPE_INTDIV};
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGFPE, &info);
    return NULL;
}

static void a_driver_gets_the_divisions_of_its_own_threads(void **state) {
    (void)state;
    signal(SIGFPE, hosts_handler);
    ghal_driver_guard *guard;
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    assert_ok(ghal_driver_guard_begin(NULL, &guard));
    load_driver();
    start_rudely();
    assert_int_equal(pthread_create(&thread, NULL, divide_by_zero, &step), 0);
    ghal_driver_guard_end(guard);

    ghal_division_handler_retain();
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
    assert_int_equal(count_divisions(), 1);
    assert_int_equal(hosts_signals, 0);

    divide_by_zero(NULL);
    assert_ok(ghal_thread_start(&thread, divide_by_zero, &step));
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
    assert_int_equal(count_divisions(), 1);
    assert_int_equal(hosts_signals, 2);
    ghal_division_handler_release();
    assert_true(handler_of(SIGFPE) == hosts_handler);
    pthread_barrier_destroy(&step);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backend_that_is_no_default_is_not_started),
        cmocka_unit_test(only_the_drivers_changes_are_undone),
        cmocka_unit_test(a_driver_gets_the_divisions_of_its_own_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
