/* Fails each use of a resource in turn, from a context's creation to its release. Every run ends
 * with the right logits or with the failure's own status, leaves a context that works, and leaks
 * nothing. A hang meets CTest's timeout. */
#include "faults/journey.h"
#include "support/process.h"

#include "platform/error.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

typedef enum resource {
    ALLOCATION,
    THREAD,
    READ,
    FILE_END,
    DESCRIPTOR,
    BACKEND_CALL,
    QUEUED_WORK
} resource;

static const struct {
    gpuhal_status status;
    const char *words;
} symptoms[] = {
    [ALLOCATION] = {GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "out of host memory"},
    [THREAD] = {GPUHAL_ERROR_SYSTEM, "cannot start a thread"},
    [READ] = {GPUHAL_ERROR_IO, "cannot read"},
    [FILE_END] = {GPUHAL_ERROR_BAD_FILE, "truncated"},
    [DESCRIPTOR] = {GPUHAL_ERROR_IO, "open files"},
    [BACKEND_CALL] = {GPUHAL_ERROR_BACKEND, "planted"},
    [QUEUED_WORK] = {GPUHAL_ERROR_BACKEND, "planted"},
};

typedef struct fault {
    resource what;
    size_t turn; /* counted from 1 */
    bool lasts;  /* every later use fails too */
} fault;

static meter thread_starts;
static meter reads;
static const char *doomed_path; /* if set, the chosen read cuts this file instead of failing */

int real_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                void *argument) __asm__("__real_pthread_create");
int metered_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) __asm__("__wrap_pthread_create");
int metered_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
    return meter_refuses(&thread_starts) ? EAGAIN : real_create(thread, attributes, body, argument);
}

/* The call's name depends on the C library. */
ssize_t metered_read(int file, void *target, size_t size, off_t offset) __asm__("__wrap_pread");
ssize_t metered_read64(int file, void *target, size_t size, off_t offset) __asm__("__wrap_pread64");
ssize_t metered_read(int file, void *target, size_t size, off_t offset) {
    if (!meter_refuses(&reads) || (doomed_path && truncate(doomed_path, offset + 1) == 0))
        return preadv(file, &(struct iovec){target, size}, 1, offset);
    errno = EIO;
    return -1;
}
ssize_t metered_read64(int file, void *target, size_t size, off_t offset) {
    return metered_read(file, target, size, offset);
}

typedef struct attempt {
    fault fault;
    journey_route route;
    meter host;
    gpuhal_context *context;
    gpuhal_mock *mock;
    struct rlimit descriptors;
    uint64_t random;
    float logits[JOURNEY_VOCABULARY];
} attempt;

static meter *meter_of(attempt *t) {
    resource what = t->fault.what;
    return what == ALLOCATION                 ? &t->host
           : what == THREAD                   ? &thread_starts
           : what == READ || what == FILE_END ? &reads
                                              : NULL;
}

static gpuhal_status open_context(attempt *t) {
    return journey_context(&t->host, scratch_path("ledger").text, &t->context, &t->mock);
}

static gpuhal_status run_with_fault(attempt *t) {
    fault f = t->fault;
    if (meter_of(t))
        meter_plan_failure(meter_of(t), f.turn, f.lasts);
    doomed_path = f.what == FILE_END ? t->route.path : NULL;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &t->descriptors), 0);
    if (f.what == DESCRIPTOR) {
        int lowest_free = dup(STDERR_FILENO);
        close(lowest_free);
        struct rlimit few = {(rlim_t)lowest_free + f.turn - 1, t->descriptors.rlim_max};
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
    }
    GHAL_TRY(open_context(t));
    if (f.what >= BACKEND_CALL) {
        /* A backend that fails to start is absent for good, which test_device_list covers. */
        assert_ok(gpuhal_context_probe_backend(t->context, "mock"));
        uint32_t flags = (f.lasts ? GPUHAL_MOCK_FAIL_REPEAT : 0) |
                         (f.what == QUEUED_WORK ? GPUHAL_MOCK_FAIL_AT_WAIT : 0);
        assert_ok(
            gpuhal_mock_inject(t->mock, GPUHAL_DESC(gpuhal_mock_failure_desc, .skip = f.turn - 1,
                                                    .flags = flags, .message = "planted")));
    }
    return journey_make(t->context, &t->route, &t->random, t->logits);
}

/* Returns whether the fault had happened. */
static bool lift_fault(attempt *t) {
    enum { MOST_DESCRIPTORS = 12 };
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &t->descriptors), 0);
    if (t->fault.what == DESCRIPTOR)
        return t->fault.turn < MOST_DESCRIPTORS;
    if (meter_of(t))
        return meter_relent(meter_of(t));
    assert_ok(gpuhal_mock_inject(t->mock, NULL));
    return gpuhal_mock_measure(t->mock, GPUHAL_MOCK_INJECTED) > 0;
}

static bool is_symptom(resource what, gpuhal_status status) {
    const char *message = gpuhal_last_error();
    if (what == ALLOCATION && status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY) /* on the CPU */
        return strstr(message, "bytes") != NULL;
    /* A device that cannot be described or asked for its memory is listed as unusable. */
    bool unusable = what == BACKEND_CALL && status == GPUHAL_ERROR_UNAVAILABLE;
    return (unusable || status == symptoms[what].status) && strstr(message, symptoms[what].words);
}

static void assert_the_context_works(attempt *t, const float *expected) {
    if (!t->mock) {
        gpuhal_context_release(t->context);
        assert_ok(open_context(t));
    }
    assert_ok(journey_make(t->context, &t->route, &t->random, t->logits));
    assert_true(logits_agree(expected, t->logits));
}

static void assert_nothing_is_left(attempt *t) {
    gpuhal_allocator *allocator;
    gpuhal_memory_stats memory = {.struct_size = sizeof memory};
    assert_ok(gpuhal_allocator_create(t->context, NULL, &allocator));
    assert_ok(gpuhal_allocator_query_memory(allocator, t->route.device, &memory));
    assert_int_equal(memory.reserved, 0);
    gpuhal_allocator_release(allocator);
    assert_int_equal(gpuhal_mock_measure(t->mock, GPUHAL_MOCK_LIVE_OBJECTS), 0);
    gpuhal_context_release(t->context);
    assert_int_equal(t->host.live_bytes, 0);
}

/* Returns how many runs failed. */
static size_t sweep(sample_model *sample, journey_route route, fault f) {
    float expected[JOURNEY_VOCABULARY];
    attempt clean = {.route = route};
    assert_ok(open_context(&clean));
    assert_ok(journey_make(clean.context, &route, &clean.random, expected));
    assert_nothing_is_left(&clean);
    process_resources before = process_snapshot();

    size_t failures = 0;
    for (bool happened = true; happened;) {
        f.turn++;
        attempt t = {.fault = f, .route = route, .random = f.turn};
        t.route.host_allocator = metered_allocator(&t.host);
        gpuhal_status status = run_with_fault(&t);
        bool as_expected = status ? is_symptom(f.what, status) : logits_agree(expected, t.logits);
        happened = lift_fault(&t);
        if (!as_expected || (status && !happened))
            fail_msg("on %s, failing use %zu%s gave %s: %s", route.device, f.turn,
                     f.lasts ? " and the rest" : "", gpuhal_status_name(status),
                     status ? gpuhal_last_error() : "wrong logits");
        failures += status != GPUHAL_OK;
        if (f.what == FILE_END)
            sample_save(sample, journey_header()); /* which changes the text of route.path */
        assert_the_context_works(&t, expected);
        assert_nothing_is_left(&t);
    }
    assert_process_holds(before);
    assert_false(process_maps(route.path));
    return failures;
}

static void sweep_routes(void **state, resource what, size_t fewest_failures) {
    const char *path = ((sample_model *)*state)->path.text;
    const journey_route routes[] = {
        {path, "mock:0", .split = true, .how = {.layout = GPUHAL_LAYOUT_OPTIMAL}},
        {path, "mock:0",
         .how = {.expansion = GPUHAL_EXPAND_F32, .expand_on = GPUHAL_EXPAND_ON_DEVICE}},
        {path, "cpu:0", .how = {.direct_io = GPUHAL_DIRECT_IO_ON}},
    };
    size_t failures = 0;
    for (size_t i = 0; i < (what >= BACKEND_CALL ? 2 : 3); i++) {
        journey_route route = routes[i];
        route.how.flags = what == FILE_END ? 0 : GPUHAL_LOAD_MAP; /* or using it is a SIGBUS */
        route.how.thread_count = 2;
        route.how.chunk_size = 4 * SMALL_CHUNK;
        failures += sweep(*state, route, (fault){what});
        if (what != DESCRIPTOR && what != FILE_END && i == 0)
            failures += sweep(*state, route, (fault){what, .lasts = true});
    }
    print_message("%zu runs ended in the failure\n", failures);
    assert_true(failures >= fewest_failures);
}

static void each_host_allocation_can_fail(void **state) {
    sweep_routes(state, ALLOCATION, 200);
}

static void each_thread_start_can_fail(void **state) {
    sweep_routes(state, THREAD, 4);
}

static void each_read_can_fail(void **state) {
    sweep_routes(state, READ, 10);
}

static void the_file_can_shrink_under_each_read(void **state) {
    sweep_routes(state, FILE_END, 10);
}

static void descriptors_can_run_out(void **state) {
    sweep_routes(state, DESCRIPTOR, 3);
}

static void each_backend_call_can_fail(void **state) {
    sweep_routes(state, BACKEND_CALL, 100);
}

static void each_queued_command_can_fail(void **state) {
    sweep_routes(state, QUEUED_WORK, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_host_allocation_can_fail),
        cmocka_unit_test(each_thread_start_can_fail),
        cmocka_unit_test(each_read_can_fail),
        cmocka_unit_test(the_file_can_shrink_under_each_read),
        cmocka_unit_test(descriptors_can_run_out),
        cmocka_unit_test(each_backend_call_can_fail),
        cmocka_unit_test(each_queued_command_can_fail),
    };
    return cmocka_run_group_tests(tests, journey_set_up, journey_tear_down);
}
